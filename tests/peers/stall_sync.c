/* Preloaded into the binary: each sync hangs for as long as a file named "stall" exists in the
   working folder, as on a disk that has stopped answering. "stalled" shows that one has begun. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int file) {
    while (access("stall", F_OK) == 0) {
        close(open("stalled", O_CREAT | O_WRONLY, 0600));
        usleep(10000);
    }
    return syscall(SYS_fsync, file);
}

int fdatasync(int file) { return fsync(file); }
