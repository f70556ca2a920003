/* read_pack FILE SOURCE ENTRY TARGET [NAME VALUE]...: prints the stage, reflection and binary.
   read_pack FILE: reads the pack cut at every byte, and with every byte of its table changed. */
#include <stdio.h>
#include <stdlib.h>

#include "shaderbuild_pack.h"

static volatile size_t sink;

/* Gives how many shaders are found again by their own keys. The copy lets ASan see the end. */
static uint32_t read_all(const unsigned char *bytes, size_t size) {
    void *copy = memcpy(malloc(size + !size), bytes, size);
    sb_pack pack;
    sb_shader shader, again;
    sb_define defines[64];
    uint32_t found = 0;
    sb_pack_open(&pack, copy, size);
    for (uint32_t i = 0; i < pack.count; i++) {
        if (sb_pack_at(&pack, i, &shader) != SB_OK) continue;
        size_t count = shader.define_count < 64 ? shader.define_count : 64;
        for (size_t d = 0; d < count; d++) defines[count - 1 - d] = sb_shader_define(&shader, d);
        sink += strlen(shader.stage) + strlen(shader.reflection);
        if (shader.binary_size) sink += ((const char *)shader.binary)[shader.binary_size - 1];
        sb_status status =
            sb_pack_find(&pack, shader.source, shader.entry, shader.target, defines, count, &again);
        found += status == SB_OK && again.source == shader.source;
    }
    free(copy);
    return found;
}

int main(int argc, char **argv) {
    static unsigned char bytes[1 << 20];
    FILE *file = fopen(argv[1], "rb");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    sb_pack pack;
    sb_shader shader;
    sb_define defines[8];
    sb_status status = sb_pack_open(&pack, bytes, size);
    fclose(file);
    if (status != SB_OK) return 10 + status;
    if (argc == 2) {
        uint32_t cut = 0;
        for (size_t i = 0; i < size; i++) cut += read_all(bytes, i);
        for (size_t i = 0; i < 32 + 128 * pack.count; i++)
            for (int bit = 0; bit < 8; bit++) {
                bytes[i] ^= 1 << bit;
                read_all(bytes, size);
                bytes[i] ^= 1 << bit;
            }
        printf("%u whole, %u when cut", read_all(bytes, size), cut);
        return 0;
    }
    for (int i = 5; i + 1 < argc; i += 2) {
        defines[(i - 5) / 2].name = argv[i];
        defines[(i - 5) / 2].value = argv[i + 1];
    }
    status = sb_pack_find(&pack, argv[2], argv[3], argv[4], defines, (argc - 5) / 2, &shader);
    if (status != SB_OK) return 10 + status;
    printf("%s %d\n%s\n", shader.stage, (int)((const unsigned char *)shader.binary - bytes),
           shader.reflection);
    return !fwrite(shader.binary, shader.binary_size, 1, stdout);
}
