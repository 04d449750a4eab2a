/* Preloaded into the binary or a database server: each change to a file under $VOLATILE_DISK/files is logged
   until a sync has covered it, so that tests/src/disk/ can take it back as a power cut would.

   A file's log is logs/INODE, which all processes and threads share under a lock. The hard link links/INODE
   follows the file through renames, and keeps its number from being used again.

   Syncs hang while $VOLATILE_DISK/stall exists, and "stalled" shows that one has begun. They cover nothing
   while "ignore-syncs" exists. */
#define _GNU_SOURCE
#undef _FILE_OFFSET_BITS
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

_Static_assert(sizeof(off_t) == 8, "The system calls below take an offset as one argument.");

/* A log starts with this. It is replaced by one small write, so a kill never leaves half of it. */
struct head {
    uint64_t changes; /* This many changes have ever been logged, and each has its number from it. */
    uint64_t synced;  /* The changes with a lower number than this are durable. */
    uint64_t length;  /* This many bytes of entries follow. */
};

/* An entry is this, then the bytes that the change replaced, and then those that it wrote. A change that writes
   no bytes makes `offset` the file's size. */
struct entry {
    uint64_t number, offset, old_size, old_length, new_length;
    int64_t result; /* This is what the system call gave, or -1 until it has returned. */
};

enum { FAILED = -1, ELSEWHERE = -2, AT_POSITION = -1 };

static const char *disk;

/* The name is copied, since PostgreSQL writes the titles of its processes over their environment. */
__attribute__((constructor)) static void find_disk(void) {
    const char *name = getenv("VOLATILE_DISK");
    disk = name ? strdup(name) : NULL;
}

static char *on_disk(char path[PATH_MAX], const char *name) {
    snprintf(path, PATH_MAX, "%s/%s", disk, name);
    return path;
}

static int is_set(const char *name) {
    char path[PATH_MAX];
    return access(on_disk(path, name), F_OK) == 0;
}

static char *name_of(char name[32], int file) {
    snprintf(name, 32, "/proc/self/fd/%d", file);
    return name;
}

/* Gives the file's log, or ELSEWHERE if a power cut is to leave the file alone. That goes for a server's messages,
   and for SQLite's -shm file, which is written through memory and so stays ahead of what survives. */
static int open_log(int file) {
    char name[32], path[PATH_MAX], other[PATH_MAX];
    struct stat status;
    if (!disk || file == STDERR_FILENO || fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return ELSEWHERE;
    ssize_t length = readlink(name_of(name, file), path, sizeof path - 1);
    if (length < 0) return FAILED;
    path[length] = 0;
    on_disk(other, "files/");
    if (strncmp(path, other, strlen(other)) != 0 || strcmp(path + length - 4, "-shm") == 0) return ELSEWHERE;

    snprintf(path, sizeof path, "%s/logs/%ju", disk, (uintmax_t)status.st_ino);
    int log = open(path, O_RDWR | O_CLOEXEC);
    if (log >= 0) return log;
    snprintf(other, sizeof other, "%s/links/%ju", disk, (uintmax_t)status.st_ino);
    if (linkat(AT_FDCWD, name, AT_FDCWD, other, AT_SYMLINK_FOLLOW) != 0 && errno != EEXIST)
        return status.st_nlink == 0 ? ELSEWHERE : FAILED;
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

static int lock(int log, struct head *head) {
    while (flock(log, LOCK_EX) != 0)
        if (errno != EINTR) return 0;
    *head = (struct head){0};
    return pread(log, head, sizeof *head, 0) >= 0;
}

/* Closes the log, and passes on a result with its errno. */
static long finish(int log, long result) {
    int error = errno;
    flock(log, LOCK_UN);
    close(log);
    errno = error;
    return result;
}

static int put(int log, const void *bytes, size_t length, off_t offset) {
    long written = syscall(SYS_pwrite64, log, bytes, length, offset);
    if (written >= 0 && (size_t)written < length) errno = ENOSPC;
    return (size_t)written == length;
}

static int copy_old_bytes(int file, off_t from, size_t length, int log, off_t to) {
    char name[32], buffer[8192];
    /* The file is opened again only if it must be, since closing it drops the process's locks on it. */
    int is_readable = length == 0 || (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDWR;
    int source = is_readable ? file : open(name_of(name, file), O_RDONLY | O_CLOEXEC);
    size_t done = 0;
    while (done < length) {
        ssize_t got = pread(source, buffer, length - done < sizeof buffer ? length - done : sizeof buffer, from + done);
        if (got <= 0 || !put(log, buffer, got, to + done)) break;
        done += got;
    }
    if (!is_readable) close(source);
    return done == length;
}

/* Writes `parts` at `offset`, or with no parts makes `offset` the file's size. */
static long apply(int file, const struct iovec *parts, int count, off_t offset) {
    if (!parts) return syscall(SYS_ftruncate, file, offset);
    if (offset == AT_POSITION) return syscall(SYS_writev, file, parts, count);
    return syscall(SYS_pwritev, file, parts, count, offset, 0L);
}

/* Logs a change and applies it, under one lock. A change that cannot be logged fails. */
static long change(int file, const struct iovec *parts, int count, off_t offset) {
    uint64_t length = 0;
    for (int part = 0; part < count; part++) length += parts[part].iov_len;
    int log = parts && length == 0 ? ELSEWHERE : open_log(file);
    if (log < 0) return log == ELSEWHERE ? apply(file, parts, count, offset) : FAILED;

    struct head head;
    struct stat status;
    if (!lock(log, &head) || fstat(file, &status) != 0) return finish(log, FAILED);
    uint64_t size = status.st_size, start = offset == AT_POSITION ? lseek(file, 0, SEEK_CUR) : offset;
    if (parts && fcntl(file, F_GETFL) & O_APPEND) start = size;
    uint64_t old_end = parts && start + length < size ? start + length : size;
    struct entry entry = {head.changes, start, size, old_end > start ? old_end - start : 0, length, FAILED};

    off_t place = sizeof head + head.length, next = place + sizeof entry + entry.old_length;
    int is_logged = put(log, &entry, sizeof entry, place) &&
                    copy_old_bytes(file, start, entry.old_length, log, place + sizeof entry);
    for (int part = 0; is_logged && part < count; next += parts[part++].iov_len)
        is_logged = put(log, parts[part].iov_base, parts[part].iov_len, next);
    head.changes++;
    head.length = next - sizeof head;
    if (!is_logged || !put(log, &head, sizeof head, 0)) return finish(log, FAILED);

    entry.result = apply(file, parts, count, offset);
    /* If the result cannot be logged, the change merely has no chance to survive without a sync. */
    if (entry.result >= 0) put(log, &entry, sizeof entry, place);
    return finish(log, entry.result);
}

/* A sync covers the changes that were made before it began, and only once it has ended. */
static int sync_by(long call, int file) {
    char path[PATH_MAX];
    struct head before, head;
    int log = open_log(file);
    if (log < 0) return log == ELSEWHERE ? syscall(call, file) : FAILED;
    if (!lock(log, &before)) return finish(log, FAILED);
    /* PostgreSQL syncs each of its files as it starts, and few of them have anything to cover. */
    if (before.changes == before.synced) return finish(log, 0);
    flock(log, LOCK_UN);

    /* Semel commits in another way on a slow disk, so this one is slow and quick in turns. */
    static _Atomic unsigned syncs;
    if (syncs++ / 16 % 2) usleep(1500);
    while (is_set("stall")) {
        close(open(on_disk(path, "stalled"), O_CREAT | O_WRONLY | O_CLOEXEC, 0666));
        usleep(5000);
    }
    if (syscall(call, file) != 0 || !lock(log, &head)) return finish(log, FAILED);
    if (before.changes <= head.synced || is_set("ignore-syncs")) return finish(log, 0);
    head.synced = before.changes;
    if (head.synced == head.changes) head.length = 0;
    return finish(log, put(log, &head, sizeof head, 0) ? 0 : FAILED);
}

int fsync(int file) { return sync_by(SYS_fsync, file); }

int fdatasync(int file) { return sync_by(SYS_fdatasync, file); }

ssize_t writev(int file, const struct iovec *parts, int count) {
    return count == 0 ? 0 : change(file, parts, count, AT_POSITION);
}

ssize_t write(int file, const void *bytes, size_t length) {
    return writev(file, &(struct iovec){(void *)bytes, length}, 1);
}

ssize_t pwritev(int file, const struct iovec *parts, int count, off_t offset) {
    return count == 0 ? 0 : change(file, parts, count, offset);
}

ssize_t pwrite(int file, const void *bytes, size_t length, off_t offset) {
    return pwritev(file, &(struct iovec){(void *)bytes, length}, 1, offset);
}

int ftruncate(int file, off_t size) { return change(file, NULL, 0, size); }

ssize_t pwritev64(int, const struct iovec *, int, off64_t) __attribute__((alias("pwritev")));
ssize_t pwrite64(int, const void *, size_t, off64_t) __attribute__((alias("pwrite")));
int ftruncate64(int, off64_t) __attribute__((alias("ftruncate")));
