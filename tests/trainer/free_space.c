// Preloaded into a command, it makes every disk report FREE_BYTES as free.
#include <stdlib.h>
#include <sys/statvfs.h>

int statvfs(const char* path, struct statvfs* found) {
  (void)path;
  const char* free_bytes = getenv("FREE_BYTES");
  const fsblkcnt_t blocks = free_bytes != NULL ? strtoull(free_bytes, NULL, 10) : 0;
  *found = (struct statvfs){
      .f_bsize = 1, .f_frsize = 1, .f_blocks = blocks, .f_bfree = blocks, .f_bavail = blocks};
  return 0;
}

int statvfs64(const char* path, struct statvfs* found) { return statvfs(path, found); }
