/* Follows `shaderbuild watch --port PORT`, as an engine would.
   Usage: client PORT [SOURCE]. SOURCE is a shader that it is drawing, to be built first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <winsock2.h> /* link ws2_32 */
#else
#include <arpa/inet.h>
#include <sys/socket.h>
typedef int SOCKET;
#endif

/* Events are compact JSON, and paths hold no quotes. An engine would use its own JSON parser. */
static void handle(const char *line) {
  if (strstr(line, "{\"event\":\"artifact\"") == line) {
    const char *path = strstr(line, "\"path\":\"");
    if (!path) return; /* it is in a pack only */
    path += strlen("\"path\":\"");
    printf("reload %.*s%s\n", (int)strcspn(path, "\""), path,
           strstr(line, "\"reflection_changed\":true") ? " and rebuild its layouts" : "");
  } else if (strstr(line, "{\"event\":\"idle\"") == line) {
    puts(strstr(line, "\"failed\":true") ? "idle, with errors" : "idle");
  }
  fflush(stdout);
}

int main(int argc, char **argv) {
  static char line[1 << 16];
  char block[4096];
  size_t length = 0;
  struct sockaddr_in address;
  SOCKET watch;
  int got;
  if (argc < 2) return fputs("usage: client PORT [SOURCE]\n", stderr), 2;
#ifdef _WIN32
  WSADATA data;
  WSAStartup(MAKEWORD(2, 2), &data);
#endif
  memset(&address, 0, sizeof address);
  address.sin_family = AF_INET;
  address.sin_port = htons((unsigned short)atoi(argv[1]));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  watch = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(watch, (struct sockaddr *)&address, sizeof address)) return perror("connect"), 1;
  if (argc > 2) {
    snprintf(block, sizeof block, "{\"drawing\":[\"%s\"]}\n", argv[2]);
    send(watch, block, (int)strlen(block), 0);
  }
  while ((got = (int)recv(watch, block, sizeof block, 0)) > 0) {
    for (int i = 0; i < got; ++i) {
      if (block[i] == '\n') {
        line[length] = 0;
        handle(line);
        length = 0;
      } else if (length < sizeof line - 1) {
        line[length++] = block[i];
      }
    }
  }
  return 0;
}
