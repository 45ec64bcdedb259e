// Preloaded, it imitates mounts with poor locks. With LOCKS_FAIL_WITH set to an errno value, every lock fails
// with it. Otherwise each process is a node of its own, whose locks no other sees.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int fcntl(int descriptor, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (command != F_OFD_SETLK && command != F_OFD_SETLKW && command != F_OFD_GETLK)
    return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, "fcntl"))(descriptor, command, argument);
  const char* code = getenv("LOCKS_FAIL_WITH");
  if (code != NULL) {
    errno = atoi(code);
    return -1;
  }
  if (command == F_OFD_GETLK) ((struct flock*)argument)->l_type = F_UNLCK;
  return 0;
}

int fcntl64(int descriptor, int command, ...) __attribute__((alias("fcntl")));

int gethostname(char* name, size_t size) {
  snprintf(name, size, "node%d", getenv("LOCKS_FAIL_WITH") == NULL ? getpid() : 0);
  return 0;
}
