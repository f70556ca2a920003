/* A one-shot dxc over the library at LIBRARY: dxc SOURCE [flags] -Fo OUTPUT [-MF DEPFILE].
   It does no more than a peer needs, and skips clean-up, so that the peer is timed at its best. */
#include <dlfcn.h>
#include <locale.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

typedef struct { uint32_t a; uint16_t b, c; uint8_t d[8]; } Guid;
typedef struct { const void *data; size_t size; uint32_t encoding; } Buffer;
typedef struct { void **slots; } Object;
#define CALL(type, object, slot, ...) ((type (*)())(object)->slots[slot])(object, ##__VA_ARGS__)

static const Guid COMPILER_CLASS = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const Guid UTILS_CLASS = {0x6245d6af, 0x66e0, 0x48fd, {0x80, 0xb4, 0x4d, 0x27, 0x17, 0x96, 0x74, 0x8c}};
static const Guid COMPILER = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const Guid UTILS = {0x4605c4cb, 0x2019, 0x492a, {0xad, 0xa4, 0x65, 0xf2, 0x0b, 0xb7, 0xd6, 0x7f}};
static const Guid RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static Object *utils;
static FILE *depfile;

static int32_t no_interface(void) { return (int32_t)0x80004002; }
static uint32_t one(void) { return 1; }

static int32_t load(void *self, const wchar_t *path, Object **blob) {
  uint32_t utf8 = 65001;
  int32_t status = CALL(int32_t, utils, 7, path, &utf8, blob);
  if (status >= 0 && depfile) {
    fputc(' ', depfile);
    for (; *path; ++path) fprintf(depfile, *path == ' ' ? "\\%lc" : "%lc", (wint_t)*path);
  }
  return status;
}

static wchar_t *widen(const char *text) {
  wchar_t *wide = calloc(strlen(text) + 1, sizeof *wide);
  mbstowcs(wide, text, strlen(text));
  return wide;
}

static int save(Object *blob, FILE *file) {
  size_t size = CALL(size_t, blob, 4);
  return file && fwrite(CALL(void *, blob, 3), 1, size, file) == size;
}

int main(int argc, char **argv) {
  setlocale(LC_CTYPE, "C.UTF-8");
  wchar_t **args = calloc(argc, sizeof *args);
  const char *output = NULL, *source = NULL;
  uint32_t count = 0;
  for (int i = 1; i < argc; ++i) {
    if (!strcmp(argv[i], "-Fo") && i + 1 < argc) output = argv[++i];
    else if (!strcmp(argv[i], "-MF") && i + 1 < argc) depfile = fopen(argv[++i], "w");
    else if (strcmp(argv[i], "-nologo")) { /* which only dxc.exe takes */
      if (!source && strcmp(argv[i - 1], "-I") && !access(argv[i], R_OK)) source = argv[i];
      args[count++] = widen(argv[i]);
    }
  }
  void *library = dlopen(LIBRARY, RTLD_LAZY);
  if (!library || !source || !output) {
    fprintf(stderr, "%s\n", library ? "usage: dxc SOURCE [flags] -Fo OUTPUT" : dlerror());
    return 2;
  }
  int32_t (*create)(const Guid *, const Guid *, Object **) = dlsym(library, "DxcCreateInstance");
  Object *compiler, *text, *result, *messages = NULL, *binary;
  create(&COMPILER_CLASS, &COMPILER, &compiler);
  create(&UTILS_CLASS, &UTILS, &utils);
  if (depfile) fprintf(depfile, "%s:", output);
  if (load(NULL, widen(source), &text) < 0) return 2;

  void *slots[] = {no_interface, one, one, load};
  Object handler = {slots};
  Buffer buffer = {CALL(void *, text, 3), CALL(size_t, text, 4), 65001};
  int32_t status;
  if (CALL(int32_t, compiler, 3, &buffer, args, count, &handler, &RESULT, &result) < 0) return 2;
  CALL(int32_t, result, 3, &status);
  CALL(int32_t, result, 5, &messages);
  if (status < 0 && messages) save(messages, stderr);
  if (status >= 0) CALL(int32_t, result, 4, &binary);
  int saved = status >= 0 && save(binary, fopen(output, "wb"));
  fflush(NULL);
  _exit(!saved);
}
