/* Preloaded into the binary: its time stands still once a file named "clock" exists in the working
   folder, and from then on moves by one millisecond for each byte of that file's length. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct timespec held[2];

static void hold(void) {
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &held[CLOCK_REALTIME]);
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &held[CLOCK_MONOTONIC]);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct stat file;
    if ((clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) || stat("clock", &file) != 0)
        return syscall(SYS_clock_gettime, clock, now);
    pthread_once(&once, hold);
    long long nanos = held[clock].tv_nsec + file.st_size * 1000000LL;
    now->tv_sec = held[clock].tv_sec + nanos / 1000000000;
    now->tv_nsec = nanos % 1000000000;
    return 0;
}

/* The kernel would sleep through a move. */
int epoll_wait(int poll, struct epoll_event *events, int count, int millis) {
    return epoll_pwait(poll, events, count, millis > 10 ? 10 : millis, NULL);
}
