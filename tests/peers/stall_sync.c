/* Preloaded into the binary: each sync hangs for as long as a file named "stall" exists in the
   working folder, as on a disk that has stopped answering. "stalled" shows that one has begun.
   The syncs of a file fail for as long as one exists with ".fail" after its name.
   With SLOW_SYNCS in the environment each takes 2 ms more, and with QUICK_SYNCS none waits for the real disk. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_failing(int file) {
    char link[32], path[PATH_MAX + sizeof ".fail"] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, PATH_MAX) > 0 && access(strcat(path, ".fail"), F_OK) == 0;
}

int fsync(int file) {
    if (getenv("SLOW_SYNCS")) usleep(2000);
    while (access("stall", F_OK) == 0) {
        close(open("stalled", O_CREAT | O_WRONLY, 0600));
        usleep(10000);
    }
    if (is_failing(file)) {
        errno = EIO;
        return -1;
    }
    return getenv("QUICK_SYNCS") ? 0 : syscall(SYS_fsync, file);
}

int fdatasync(int file) { return fsync(file); }
