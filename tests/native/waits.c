/* Uses each part of the preloaded library, and aborts if one misbehaves. */
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_UNTIL_REAL_TIME = 9 | 256 };

static long long read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* A wait must run out at its first try, and only once both clocks have passed its deadline. */
#define RUNS_OUT(check) do { \
    long long real = read_clock(CLOCK_MONOTONIC), end = read_clock(CLOCK_REALTIME) + 5000000; \
    struct timespec deadline = {end / 1000000000, end % 1000000000}; \
    assert(check); \
    assert(read_clock(CLOCK_REALTIME) >= end && read_clock(CLOCK_MONOTONIC) - real > 4000000); \
} while (0)

int main(int count, char **arguments) {
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    sem_t semaphore;
    int word = 0;
    assert(count == 2);
    printf("%lld\n", (long long)time(NULL));

    sem_init(&semaphore, 0, 0);
    pthread_mutex_lock(&lock);
    RUNS_OUT(pthread_cond_timedwait(&condition, &lock, &deadline) == ETIMEDOUT);
    RUNS_OUT(pthread_mutex_timedlock(&lock, &deadline) == ETIMEDOUT);
    RUNS_OUT(sem_timedwait(&semaphore, &deadline) && errno == ETIMEDOUT);
    RUNS_OUT(!clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL));
    RUNS_OUT(syscall(SYS_futex, &word, WAIT_UNTIL_REAL_TIME, 0, &deadline, 0, -1) && errno == ETIMEDOUT);
    RUNS_OUT(!usleep(5000) && deadline.tv_sec);
    for (long long end = read_clock(CLOCK_REALTIME) + 5000000; read_clock(CLOCK_REALTIME) < end;) {}

    unsigned char bytes[13];
    assert(getrandom(bytes, 5, 0) == 5 && !getentropy(bytes + 5, 5));
    assert(syscall(SYS_getrandom, bytes + 10, 3, 0, 0, 0, 0) == 3);
    for (size_t i = 0; i < sizeof bytes; i++) printf("%02x", bytes[i]);
    printf("\n");

    struct stat status;
    assert(!stat(arguments[1], &status) && S_ISDIR(status.st_mode) && stat("", &status) && errno == ENOENT);

    DIR *folder = opendir(arguments[1]);
    char second[256];
    readdir(folder);
    long place = telldir(folder);
    strcpy(second, readdir(folder)->d_name);
    seekdir(folder, place);
    assert(!strcmp(second, readdir(folder)->d_name));
    rewinddir(folder);
    for (struct dirent *entry; (entry = readdir(folder));) printf("%s\n", entry->d_name);
    return closedir(folder);
}
