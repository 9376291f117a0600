// Preloaded, it fails the close() of a checkpoint's file as NFS does beyond a quota.

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int close(int number) {
  char link[64];
  char path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", number);
  const int fails = readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/.saving_") &&
                    (fcntl(number, F_GETFL) & O_ACCMODE) != O_RDONLY;
  const int result = (int)syscall(SYS_close, number);
  if (!fails) return result;
  errno = EDQUOT;
  return -1;
}
