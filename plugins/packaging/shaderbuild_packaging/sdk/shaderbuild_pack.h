/* Reads shaderbuild packs in place: C99 or C++, no allocation, no state of its own.
 *
 *     sb_pack pack;
 *     sb_shader shader;
 *     sb_define defines[] = {{"SHADOWS", "1"}, {"QUALITY", "HIGH"}};
 *     if (sb_pack_open(&pack, bytes, size) == SB_OK &&
 *         sb_pack_find(&pack, "sun_ps.hlsl", "main", "spirv", defines, 2, &shader) == SB_OK)
 *         create_module(shader.binary, shader.binary_size);
 *
 * Results point into `bytes`. A binary is aligned to pack.alignment if `bytes` is, as a mapped
 * file's are. Every offset is checked before use, so a damaged pack is never read out of bounds.
 */
#ifndef SHADERBUILD_PACK_H
#define SHADERBUILD_PACK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SB_PACK_VERSION 1

typedef enum sb_status {
    SB_OK,
    SB_NOT_FOUND,
    SB_NOT_A_PACK,
    SB_OTHER_VERSION,
    SB_DAMAGED
} sb_status;

typedef struct sb_pack {
    const unsigned char *bytes;
    size_t size;
    uint32_t count;
    uint32_t alignment;
} sb_pack;

typedef struct sb_define {
    const char *name;
    const char *value;
} sb_define;

typedef struct sb_shader {
    const char *source, *entry, *target, *stage;
    const char *defines; /* name, value, name, value...: each ends in NUL; see sb_shader_define */
    size_t define_count;
    const void *binary;
    size_t binary_size;
    const char *reflection; /* JSON that ends in NUL; empty where there is none */
    size_t reflection_size; /* without that NUL */
} sb_shader;

enum { SB_HEADER_SIZE_ = 32, SB_ENTRY_SIZE_ = 64 };

static inline uint64_t sb_number_(const unsigned char *at, int size) {
    uint64_t value = 0;
    while (size--) value = value << 8 | at[size];
    return value;
}

static inline const char *sb_after_(const char *text) { return text + strlen(text) + 1; }

/* NULL unless the span lies inside the pack. */
static inline const char *sb_span_(const sb_pack *pack, const unsigned char *span, size_t *size) {
    uint64_t offset = sb_number_(span, 8), length = sb_number_(span + 8, 8);
    if (offset > pack->size || length > pack->size - offset) return NULL;
    *size = (size_t)length;
    return (const char *)pack->bytes + offset;
}

static inline const char *sb_text_(const sb_pack *pack, const unsigned char *span, size_t *size) {
    const char *text = sb_span_(pack, span, size);
    return text && *size && !text[*size - 1] ? text : NULL;
}

/* After a failure the pack is empty. */
static inline sb_status sb_pack_open(sb_pack *pack, const void *bytes, size_t size) {
    const unsigned char *header = (const unsigned char *)bytes;
    uint64_t stated, count;
    memset(pack, 0, sizeof *pack);
    if (size < 4 || memcmp(header, "SBPK", 4)) return SB_NOT_A_PACK;
    if (size < SB_HEADER_SIZE_) return SB_DAMAGED;
    if (sb_number_(header + 4, 4) != SB_PACK_VERSION) return SB_OTHER_VERSION;
    stated = sb_number_(header + 8, 8);
    count = sb_number_(header + 16, 4);
    if (stated > size || SB_HEADER_SIZE_ + count * SB_ENTRY_SIZE_ > stated) return SB_DAMAGED;
    pack->bytes = header;
    pack->size = (size_t)stated;
    pack->count = (uint32_t)count;
    pack->alignment = (uint32_t)sb_number_(header + 20, 4);
    return SB_OK;
}

/* The shader at an index below pack->count. */
static inline sb_status sb_pack_at(const sb_pack *pack, uint32_t index, sb_shader *shader) {
    const unsigned char *entry;
    const char *key, *word;
    size_t key_size = 0, stage_size = 0, words = 0;
    if (index >= pack->count) return SB_NOT_FOUND;
    entry = pack->bytes + SB_HEADER_SIZE_ + (size_t)index * SB_ENTRY_SIZE_;
    key = sb_text_(pack, entry, &key_size);
    shader->stage = sb_text_(pack, entry + 16, &stage_size);
    shader->binary = sb_span_(pack, entry + 32, &shader->binary_size);
    shader->reflection = sb_text_(pack, entry + 48, &shader->reflection_size);
    if (!key || !shader->stage || !shader->binary || !shader->reflection) return SB_DAMAGED;
    shader->reflection_size--;
    for (word = key; word < key + key_size; word = sb_after_(word)) words++;
    if (words < 3 || words % 2 == 0) return SB_DAMAGED;
    shader->source = key;
    shader->entry = sb_after_(shader->source);
    shader->target = sb_after_(shader->entry);
    shader->defines = sb_after_(shader->target);
    shader->define_count = (words - 3) / 2;
    return SB_OK;
}

/* The define at an index below shader->define_count. They are sorted by name. */
static inline sb_define sb_shader_define(const sb_shader *shader, size_t index) {
    sb_define define;
    define.name = shader->defines;
    while (index--) define.name = sb_after_(sb_after_(define.name));
    define.value = sb_after_(define.name);
    return define;
}

/* Compares the caller's defines, taken in order of name, with the shader's. */
static inline int sb_compare_defines_(const sb_define *defines, size_t count,
                                      const sb_shader *shader) {
    const char *word = shader->defines, *last = "";
    size_t done, i;
    for (done = 0; done < count && done < shader->define_count; done++) {
        const sb_define *next = NULL;
        int order;
        for (i = 0; i < count; i++)
            if (strcmp(defines[i].name, last) > 0 &&
                (!next || strcmp(defines[i].name, next->name) < 0))
                next = &defines[i];
        if (!next) return 1; /* a name was given twice */
        order = strcmp(next->name, word);
        if (!order) order = strcmp(next->value, sb_after_(word));
        if (order) return order;
        last = next->name;
        word = sb_after_(sb_after_(word));
    }
    return (count > shader->define_count) - (count < shader->define_count);
}

/* Finds the shader with exactly these defines, which may come in any order. */
static inline sb_status sb_pack_find(const sb_pack *pack, const char *source, const char *entry,
                                     const char *target, const sb_define *defines,
                                     size_t define_count, sb_shader *shader) {
    uint32_t low = 0, high = pack->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        sb_shader there;
        int order;
        if (sb_pack_at(pack, middle, &there) != SB_OK) return SB_DAMAGED;
        order = strcmp(source, there.source);
        if (!order) order = strcmp(entry, there.entry);
        if (!order) order = strcmp(target, there.target);
        if (!order) order = sb_compare_defines_(defines, define_count, &there);
        if (!order) {
            *shader = there;
            return SB_OK;
        }
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return SB_NOT_FOUND;
}

#endif
