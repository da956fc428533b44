/* Gives a world's wall clock, entropy and directory order to code that is not Python.
 *
 * Every process of a run preloads this library and maps one small file, which the worker keeps up
 * to date. Each function here has the name of one in the C library, and calls that one if the
 * world has no answer. The monotonic clocks stay real, since nearly all timeouts rest on them.
 */
#include "shared.h"
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { CLOCK = 1, ENTROPY = 2, DIR_ORDER = 4, HOST = 8 };
enum { SORTED, REVERSED, SHUFFLED };

/* The shared file. `worlds/native.py` lists the same fields, and says what each holds. */
static struct {
    _Atomic int64_t axes, wall, file_age, copy_began, copy_ended;
    _Atomic int64_t entropy_key, order, order_key, proxy_port, python_reads_device;
    _Atomic int64_t is_loaded, is_online, has_answered, must_restart;
    _Atomic int64_t touched, unvaried, mixed_clocks, position, unjoined, waited, reads, first_read, last_read;
} *world;

#define SECOND INT64_C(1000000000)
#define STILL_READS 5000
#define STILL_TIME (10 * SECOND)
#define CALLER __builtin_return_address(0)

WEAK void *dlvsym(void *handle, const char *name, const char *version);

/* A program that looks for a function which its C library lacks finds the one here. */
static long unsupported(void) { return errno = ENOSYS, -1; }

void *next_symbol(const char *name) {
    /* A lookup with no version can give the condition variables of 2002. */
    bool is_condition = dlvsym && !strcmp(name, "pthread_cond_timedwait");
    void *symbol = is_condition ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : NULL;
    return symbol || (symbol = dlsym(RTLD_NEXT, name)) ? symbol : (void *)unsupported;
}

/* Who is served */

struct object { uintptr_t address, start, end; const char *path; };
static struct object interpreter;

static int find_object(struct dl_phdr_info *info, size_t size, void *wanted) {
    struct object *object = wanted;
    (void)size;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        uintptr_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
        uintptr_t end = start + info->dlpi_phdr[i].p_memsz;
        if (info->dlpi_phdr[i].p_type == PT_LOAD && start <= object->address && object->address < end) {
            *object = (struct object){object->address, start, end, info->dlpi_name};
            return 1;
        }
    }
    return 0;
}

static bool is_interpreter(void *caller) {
    return interpreter.start <= (uintptr_t)caller && (uintptr_t)caller < interpreter.end;
}

/* Keys must be secret, and certificates are checked against the real date. */
static bool keeps_real_answers(void *caller) {
    static const char *const names[] = {
        "/libcrypto", "/libssl", "/libgnutls", "/libgcrypt", "/libnss3", "/libfreebl", "/libsoftokn",
        "/libsodium", "/libmbed", "/_ssl.", "/_hashlib.", "/_multiprocessing.",
    };
    struct object object = {(uintptr_t)caller, 0, 0, ""};
    dl_iterate_phdr(find_object, &object);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strstr(object.path, names[i])) return true;
    return false;
}

/* These compare the clock with the times of files, which are real, and warn of the future. */
static bool reads_file_times(void) {
    const char *name = program_invocation_short_name;
    return !strcmp(name, "make") || !strcmp(name, "gmake") || !strcmp(name, "tar");
}

/* A program that has both may compare them, though only its clock is the world's. */
static bool has_world_clock, has_file_times;

/* Notes a use of the axis, and returns true if the world is to answer it. Python gets its world
 * from mregtest, which needs the real answers. */
static bool serves(int axis, void *caller) {
    if (!world || !(world->axes & axis) || (caller && is_interpreter(caller))) return false;
    bool is_refused = (caller && keeps_real_answers(caller)) || (axis == CLOCK && reads_file_times());
    if (axis == CLOCK && (is_refused || has_file_times)) world->mixed_clocks = true;
    if (is_refused) return false;
    has_world_clock |= axis == CLOCK;
    if (axis != DIR_ORDER && !world->is_online) world->has_answered = true;
    /* This is read again, since another thread may have connected in between. */
    bool is_real = axis != DIR_ORDER && world->is_online;
    *(is_real ? &world->unvaried : &world->touched) |= axis;
    return !is_real;
}

__attribute__((constructor)) static void join_world(void) {
    const char *folder = getenv("MREGTEST_WORKER_DIR");
    char path[PATH_MAX];
    int before = errno;
    interpreter.address = (uintptr_t)dlsym(RTLD_DEFAULT, "Py_GetVersion");
    dl_iterate_phdr(find_object, &interpreter);
    bool is_named = HAS_OWN_LIBC && folder && snprintf(path, sizeof path, "%s/native", folder) < PATH_MAX;
    int file = is_named ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file >= 0) {
        void *shared = mmap(NULL, sizeof *world, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        world = shared == MAP_FAILED ? NULL : shared;
        close(file);
    }
    if (world) world->is_loaded = true;
    if (world && !interpreter.address) world->unjoined--;
    errno = before;
}

/* A program that is started and never loads this library, as a static one, stays counted. */
#define STARTS(type, name, failed, parameters, arguments) type name parameters { \
    if (world) world->unjoined++; \
    type result = NEXT(name) arguments; \
    if (world && (failed)) world->unjoined--; \
    return result; }
#define SPAWNS(name) STARTS(int, name, result, (pid_t *pid, const char *path, \
    const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *options, \
    char *const argv[], char *const env[]), (pid, path, actions, options, argv, env))
STARTS(int, execv, true, (const char *path, char *const argv[]), (path, argv))
STARTS(int, execvp, true, (const char *path, char *const argv[]), (path, argv))
STARTS(int, execve, true, (const char *path, char *const argv[], char *const env[]), (path, argv, env))
STARTS(int, system, result < 0, (const char *command), (command))
STARTS(FILE *, popen, !result, (const char *command, const char *mode), (command, mode))
SPAWNS(posix_spawn)
SPAWNS(posix_spawnp)

#define ASKS_HOST(type, name, parameters, arguments) type name parameters { \
    if (world && !interpreter.address) world->unvaried |= HOST; \
    return NEXT(name) arguments; }
ASKS_HOST(int, gethostname, (char *name, size_t size), (name, size))
ASKS_HOST(int, uname, (struct utsname *names), (names))
ASKS_HOST(int, sched_getaffinity, (pid_t pid, size_t size, cpu_set_t *set), (pid, size, set))
ASKS_HOST(struct passwd *, getpwuid, (uid_t user), (user))

/* The wall clock: Python's, plus the time that native code has waited */

static _Thread_local bool has_read_clock;

static int64_t nanoseconds(const struct timespec *time) {
    const int64_t most = INT64_MAX / SECOND / 2; /* Some programs wait for ever in this way. */
    return (time->tv_sec < most ? time->tv_sec : most) * SECOND + time->tv_nsec;
}

static struct timespec as_timespec(int64_t time) {
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static int64_t real_time(clockid_t clock) {
    struct timespec now;
    NEXT(clock_gettime)(clock, &now);
    return nanoseconds(&now);
}

static int64_t world_time(void) {
    int64_t now = real_time(CLOCK_MONOTONIC), last = atomic_exchange(&world->last_read, now);
    /* Code that reads a standing clock this often, or for this long, may be waiting for it. */
    if (!world->reads++) world->first_read = now;
    else if ((world->reads > STILL_READS || last - world->first_read > STILL_TIME) && 0 < last && last < now)
        world->waited += now - last;
    has_read_clock = true;
    return world->wall + world->waited;
}

static void wait_until(int64_t waited) {
    int64_t known = world->waited;
    while (known < waited && !atomic_compare_exchange_weak(&world->waited, &known, waited)) {}
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    bool is_wall = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    if (!is_wall || !serves(CLOCK, CALLER)) return NEXT(clock_gettime)(clock, now);
    *now = as_timespec(world_time());
    return 0;
}

int timespec_get(struct timespec *now, int base) {
    if (base != TIME_UTC || !serves(CLOCK, CALLER)) return NEXT(timespec_get)(now, base);
    *now = as_timespec(world_time());
    return base;
}

/* The headers disagree on the type of `zone`, and wrongly say that `now` is never null. */
int time_of_day(struct timeval *now, void *zone) __asm__("gettimeofday");
int time_of_day(struct timeval *now, void *zone) {
    int result = NEXT_NAMED(time_of_day, "gettimeofday")(now, zone);
    if (now && serves(CLOCK, CALLER)) {
        struct timespec time = as_timespec(world_time());
        TIMESPEC_TO_TIMEVAL(now, &time);
    }
    return result;
}

time_t time(time_t *copy) {
    time_t now = serves(CLOCK, CALLER) ? world_time() / SECOND : NEXT(time)(NULL);
    return copy ? *copy = now : now;
}

/* A wait takes its real time. If it runs out, the world's clock moves by just that much. The waits
 * of a helper thread that never reads the clock must not move it. */
#define WAITS(type, name, duration, parameters, arguments) type name parameters { \
    bool counts = world && !is_interpreter(CALLER) \
        && (has_read_clock || NEXT(syscall)(SYS_gettid) == getpid()); \
    int64_t end = counts ? world->waited + (duration) : 0; \
    type result = NEXT(name) arguments; \
    if (counts && result == 0) wait_until(end); \
    return result; }
WAITS(unsigned, sleep, seconds * SECOND, (unsigned seconds), (seconds))
WAITS(int, usleep, micro * INT64_C(1000), (useconds_t micro), (micro))
WAITS(int, nanosleep, nanoseconds(time), (const struct timespec *time, struct timespec *left), (time, left))
WAITS(int, poll, milli * INT64_C(1000000), (struct pollfd *files, nfds_t count, int milli), (files, count, milli))
WAITS(int, epoll_wait, milli * INT64_C(1000000), (int file, struct epoll_event *events, int count, int milli),
      (file, events, count, milli))
WAITS(int, select, time ? time->tv_sec * SECOND + time->tv_usec * 1000 : 0,
      (int count, fd_set *in, fd_set *out, fd_set *bad, struct timeval *time), (count, in, out, bad, time))

/* A deadline on the world's clock becomes the real one that is as far away. Which clock a condition
 * variable has cannot be asked, but no machine has been up for as long as this. */
#define EARLIEST_WALL_SECOND 900000000
struct deadline { const struct timespec *time; struct timespec real; int64_t waited; };

static void make_real(struct deadline *deadline, void *caller) {
    const struct timespec *time = deadline->time;
    if (!time || time->tv_sec < EARLIEST_WALL_SECOND || !serves(CLOCK, caller)) return;
    deadline->waited = nanoseconds(time) - world->wall;
    deadline->real = as_timespec(real_time(CLOCK_REALTIME) + deadline->waited - world->waited);
    deadline->time = &deadline->real;
}

#define UNTIL(name, ran_out, parameters, arguments) int name parameters; int name parameters { \
    struct deadline deadline = {.time = time}; \
    make_real(&deadline, CALLER); \
    time = deadline.time; \
    int result = NEXT(name) arguments; \
    if (deadline.waited && (ran_out)) wait_until(deadline.waited); \
    return result; }
#define TIME const struct timespec *time
UNTIL(pthread_cond_timedwait, result == ETIMEDOUT, (pthread_cond_t *on, pthread_mutex_t *lock, TIME), (on, lock, time))
UNTIL(pthread_cond_clockwait, result == ETIMEDOUT, (pthread_cond_t *on, pthread_mutex_t *lock, clockid_t clock, TIME),
      (on, lock, clock, time))
UNTIL(pthread_mutex_timedlock, result == ETIMEDOUT, (pthread_mutex_t *lock, TIME), (lock, time))
UNTIL(pthread_rwlock_timedrdlock, result == ETIMEDOUT, (pthread_rwlock_t *lock, TIME), (lock, time))
UNTIL(pthread_rwlock_timedwrlock, result == ETIMEDOUT, (pthread_rwlock_t *lock, TIME), (lock, time))
UNTIL(pthread_timedjoin_np, result == ETIMEDOUT, (pthread_t thread, void **value, TIME), (thread, value, time))
UNTIL(sem_timedwait, result && errno == ETIMEDOUT, (sem_t *on, TIME), (on, time))
UNTIL(sem_clockwait, result && errno == ETIMEDOUT, (sem_t *on, clockid_t clock, TIME), (on, clock, time))

int clock_nanosleep(clockid_t clock, int flags, TIME, struct timespec *left) {
    struct deadline deadline = {.time = time};
    if (flags & TIMER_ABSTIME) make_real(&deadline, CALLER);
    else if (world && !is_interpreter(CALLER)) deadline.waited = world->waited + nanoseconds(time);
    int result = NEXT(clock_nanosleep)(clock, flags, deadline.time, left);
    if (deadline.waited && result == 0) wait_until(deadline.waited);
    return result;
}

int timerfd_settime(int file, int flags, const struct itimerspec *timer, struct itimerspec *old) {
    struct deadline deadline = {.time = &timer->it_value};
    if (flags & TFD_TIMER_ABSTIME) make_real(&deadline, CALLER);
    return NEXT(timerfd_settime)(file, flags, &(struct itimerspec){timer->it_interval, *deadline.time}, old);
}

/* The times of files. `worlds/axes/clock/file_times.py` makes the project's older in the same way. */

#define EARLIEST_AGED_SECOND 1000000000

static int64_t age_of_file(struct timespec changed, struct timespec written, void *caller) {
    if (!world || !(world->axes & CLOCK) || is_interpreter(caller)) return 0;
    has_file_times = true;
    if (has_world_clock) world->mixed_clocks = true;
    bool is_copied = world->copy_began <= nanoseconds(&changed) && nanoseconds(&changed) < world->copy_ended;
    bool is_aged = is_copied && written.tv_sec > EARLIEST_AGED_SECOND && nanoseconds(&written) < world->copy_began;
    return is_aged ? world->file_age / SECOND : 0;
}

/* These ask the kernel, since glibc has either the first name of each pair or the second. */
#define STATS(name, parameters, arguments) int name parameters { \
    int result = NEXT(syscall) arguments; \
    if (!result) status->st_mtim.tv_sec -= age_of_file(status->st_ctim, status->st_mtim, CALLER); \
    return result; }
#define STATS_TWICE(name, older, parameters, arguments) \
    STATS(name, parameters, arguments) \
    STATS(older, (int version __attribute__((unused)), LIST parameters), arguments)
#define BY_PATH(at, flags) (SYS_newfstatat, (long)at, path, status, (long)flags)
#define FOR_OFFSET(bits) \
    STATS_TWICE(stat##bits, __xstat##bits, (const char *path, struct stat##bits *status), BY_PATH(AT_FDCWD, 0)) \
    STATS_TWICE(lstat##bits, __lxstat##bits, (const char *path, struct stat##bits *status), \
                BY_PATH(AT_FDCWD, AT_SYMLINK_NOFOLLOW)) \
    STATS_TWICE(fstat##bits, __fxstat##bits, (int file, struct stat##bits *status), (SYS_fstat, (long)file, status)) \
    STATS_TWICE(fstatat##bits, __fxstatat##bits, (int at, const char *path, struct stat##bits *status, int flags), \
                BY_PATH(at, flags))
FOR_OFFSET()
#ifdef __GLIBC__
FOR_OFFSET(64)
#endif

/* The start of the kernel's `struct statx`, which not every C library declares. */
struct file_times { char others[96]; struct { int64_t tv_sec; uint32_t tv_nsec; } changed, written; };
enum { WANTS_CHANGE_TIME = 0x80 };

#define TIMESPEC(time) (struct timespec){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec}
static void age_statx(struct file_times *status, void *caller) {
    status->written.tv_sec -= age_of_file(TIMESPEC(status->changed), TIMESPEC(status->written), caller);
}

int file_times_at(int at, const char *path, int flags, unsigned wanted, struct file_times *status) __asm__("statx");
int file_times_at(int at, const char *path, int flags, unsigned wanted, struct file_times *status) {
    int result = NEXT(syscall)(SYS_statx, (long)at, path, (long)flags, (long)(wanted | WANTS_CHANGE_TIME), status);
    if (!result) age_statx(status, CALLER);
    return result;
}

/* Entropy: one stream for all the processes of a run */

static uint64_t mixed(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* Writes the world's bytes over real ones, so that errors and short reads stay as they are. */
static void overwrite(void *buffer, ssize_t size, void *caller) {
    if (size <= 0 || !serves(ENTROPY, caller)) return;
    uint64_t position = atomic_fetch_add(&world->position, size);
    for (ssize_t at = 0; at < size; at += 8) {
        uint64_t bits = mixed(mixed(position + at) ^ world->entropy_key);
        memcpy((char *)buffer + at, &bits, size - at < 8 ? size - at : 8);
    }
}

static bool is_random_device(int file) {
    struct stat status;
    int before = errno;
    bool is_device = NEXT(syscall)(SYS_fstat, (long)file, &status) == 0 && S_ISCHR(status.st_mode);
    errno = before;
    return is_device && (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
}

/* Some programs read a few bytes at a time, so the stream that was last found ordinary is noted. */
static FILE *_Atomic ordinary_stream;

static bool is_random_stream(FILE *stream) {
    if (!world || stream == ordinary_stream) return false;
    if (is_random_device(fileno(stream))) return true;
    ordinary_stream = stream;
    return false;
}

int fclose(FILE *stream) {
    ordinary_stream = NULL;
    return NEXT(fclose)(stream);
}

#define FILLS(type, name, filled, parameters, arguments) type name parameters; type name parameters { \
    type result = NEXT(name) arguments; \
    overwrite(buffer, (filled), CALLER); \
    return result; }
#define FROM_STREAM is_random_stream(stream) ? result * size : 0
#undef fread_unlocked
FILLS(ssize_t, getrandom, result, (void *buffer, size_t size, unsigned flags), (buffer, size, flags))
FILLS(int, getentropy, result ? 0 : size, (void *buffer, size_t size), (buffer, size))
FILLS(ssize_t, __read_chk, world && is_random_device(file) ? result : 0,
      (int file, void *buffer, size_t size, size_t room), (file, buffer, size, room))
FILLS(size_t, fread, FROM_STREAM, (void *buffer, size_t size, size_t count, FILE *stream), (buffer, size, count, stream))
FILLS(size_t, fread_unlocked, FROM_STREAM, (void *buffer, size_t size, size_t count, FILE *stream),
      (buffer, size, count, stream))
FILLS(size_t, __fread_chk, FROM_STREAM, (void *buffer, size_t room, size_t size, size_t count, FILE *stream),
      (buffer, room, size, count, stream))
FILLS(size_t, __fread_unlocked_chk, FROM_STREAM, (void *buffer, size_t room, size_t size, size_t count, FILE *stream),
      (buffer, room, size, count, stream))

ssize_t read(int file, void *buffer, size_t size) {
    ssize_t result = NEXT(read)(file, buffer, size);
    bool by_python = is_interpreter(CALLER);
    if (world && result > 0 && (!by_python || world->python_reads_device) && is_random_device(file))
        overwrite(buffer, result, by_python ? NULL : CALLER);
    return result;
}

static void note_unsorted_walk(bool is_unsorted) {
    if (world && is_unsorted) world->unvaried |= DIR_ORDER;
}

/* From <linux/futex.h> and <linux/magic.h>, which a compiler for musl often lacks. */
enum { FUTEX_COMMAND = 0x7f, FUTEX_WAIT_UNTIL = 9, PROC_FILE_SYSTEM = 0x9fa0 };

/* Its order is fixed. Some builds of Python list /proc/self/fd each time that they start a program. */
static bool is_in_proc(int folder) {
    struct statfs status;
    return !fstatfs(folder, &status) && status.f_type == PROC_FILE_SYSTEM;
}

/* Rust asks for entropy in this way, C++ waits for a future, and libuv reads the status of a file. */
long syscall(long number, ...) {
    long a[6];
    va_list given;
    va_start(given, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(given, long);
    va_end(given);
    bool has_deadline = number == SYS_futex && (a[1] & FUTEX_COMMAND) == FUTEX_WAIT_UNTIL;
    struct deadline deadline = {.time = has_deadline ? (void *)a[3] : NULL};
    make_real(&deadline, CALLER);
    long result = NEXT(syscall)(number, a[0], a[1], a[2], has_deadline ? (long)deadline.time : a[3], a[4], a[5]);
    if (deadline.waited && result < 0 && errno == ETIMEDOUT) wait_until(deadline.waited);
    if (number == SYS_statx && !result) age_statx((void *)a[4], CALLER);
    if (number == SYS_getdents64 && result > 0) note_unsorted_walk(!is_in_proc(a[0]));
    if (number == SYS_getrandom) overwrite((void *)a[0], result, CALLER);
    return result;
}

/* Connections that leave the machine */

static bool is_remote(const struct sockaddr *address, socklen_t size) {
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    if (address && size >= sizeof six && address->sa_family == AF_INET6) {
        memcpy(&six, address, sizeof six);
        four = (struct sockaddr_in){.sin_port = six.sin6_port};
        if (IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) memcpy(&four.sin_addr, six.sin6_addr.s6_addr + 12, 4);
        else if (!IN6_IS_ADDR_LOOPBACK(&six.sin6_addr) && !IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr)) return true;
    } else if (address && size >= sizeof four && address->sa_family == AF_INET) {
        memcpy(&four, address, sizeof four);
    } else return false;
    uint32_t host = ntohl(four.sin_addr.s_addr);
    return (host && host >> 24 != IN_LOOPBACKNET) || (four.sin_port && ntohs(four.sin_port) == world->proxy_port);
}

/* From now on entropy and the clock are real. If the world has answered before, a key may have been
 * made from that. The connection is then refused, and the controller starts the run again. */
static bool refuses(const struct sockaddr *address, socklen_t size) {
    if (!world || !is_remote(address, size)) return false;
    world->is_online = true;
    if (!world->has_answered) return false;
    world->must_restart = true;
    errno = ENETUNREACH;
    return true;
}

int connect(int file, ADDRESS to, socklen_t size) {
    bool is_allowed = !world || may_connect(POINTER(to), size, is_remote(POINTER(to), size));
    return !is_allowed || refuses(POINTER(to), size) ? -1 : NEXT(connect)(file, to, size);
}

ssize_t sendto(int file, const void *data, size_t length, int flags, ADDRESS to, socklen_t size) {
    return refuses(POINTER(to), size) ? -1 : NEXT(sendto)(file, data, length, flags, to, size);
}

ssize_t sendmsg(int file, const struct msghdr *message, int flags) {
    return refuses(message->msg_name, message->msg_namelen) ? -1 : NEXT(sendmsg)(file, message, flags);
}

static int unless_refused(int file) {
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    if (file < 0 || getpeername(file, (struct sockaddr *)&peer, &size) || !refuses((struct sockaddr *)&peer, size))
        return file;
    close(file);
    return -1;
}

int accept(int file, OUT_ADDRESS from, socklen_t *size) { return unless_refused(NEXT(accept)(file, from, size)); }

int accept4(int file, OUT_ADDRESS from, socklen_t *size, int flags) {
    return unless_refused(NEXT(accept4)(file, from, size, flags));
}

/* Directories: each is read whole at its first entry, and handed out in the world's order */

static struct listing { DIR *folder; struct dirent *entries; long count, at; struct listing *next; } *listings;
static pthread_mutex_t listings_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_listings(void) { pthread_mutex_lock(&listings_lock); }
static void unlock_listings(void) { pthread_mutex_unlock(&listings_lock); }

#ifdef __GLIBC__ /* Its `pthread_atfork` is in no shared library. */
WEAK int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), void *owner);
#define AT_FORK(...) __register_atfork(__VA_ARGS__, NULL)
#else
#pragma weak pthread_atfork
#define AT_FORK pthread_atfork
#endif

__attribute__((constructor)) static void guard_listings(void) {
    if (HAS_OWN_LIBC) AT_FORK(lock_listings, unlock_listings, unlock_listings);
}

/* Returns the folder's listing, if it has one. With `ends`, the listing is no longer kept. */
static struct listing *listing_of(DIR *folder, bool ends) {
    lock_listings();
    struct listing **link = &listings;
    while (*link && (*link)->folder != folder) link = &(*link)->next;
    struct listing *found = *link;
    if (found && ends) *link = found->next;
    unlock_listings();
    return found;
}

static void forget_listing(DIR *folder) {
    struct listing *listing = listing_of(folder, true);
    if (listing) free(listing->entries);
    free(listing);
}

static uint64_t shuffled_place(const char *name) {
    uint64_t place = world->order_key;
    while (*name) place = mixed(place + (unsigned char)*name++);
    return place;
}

static int compare_entries(const void *one, const void *other) {
    const char *a = ((const struct dirent *)one)->d_name, *b = ((const struct dirent *)other)->d_name;
    if (world->order == SHUFFLED) return (shuffled_place(a) > shuffled_place(b)) - (shuffled_place(a) < shuffled_place(b));
    return world->order == REVERSED ? strcmp(b, a) : strcmp(a, b);
}

static struct listing *read_listing(DIR *folder) {
    struct listing *listing = calloc(1, sizeof *listing);
    if (!listing) abort();
    for (struct dirent *entry; (entry = NEXT(readdir)(folder)); listing->count++) {
        bool is_full = !(listing->count & (listing->count + 1));
        if (is_full) listing->entries = realloc(listing->entries, (2 * listing->count + 1) * sizeof *entry);
        if (!listing->entries) abort();
        /* The system's entry is only as long as its name needs. */
        size_t used = offsetof(struct dirent, d_name) + strlen(entry->d_name) + 1;
        memcpy(&listing->entries[listing->count], entry, used < sizeof *entry ? used : sizeof *entry);
    }
    if (listing->count) qsort(listing->entries, listing->count, sizeof *listing->entries, compare_entries);
    lock_listings();
    listing->folder = folder;
    listing->next = listings;
    listings = listing;
    unlock_listings();
    return listing;
}

static struct dirent *next_entry(DIR *folder, void *caller) {
    struct listing *listing = listing_of(folder, false);
    if (!listing && !serves(DIR_ORDER, caller)) return NEXT(readdir)(folder);
    if (!listing) listing = read_listing(folder);
    return listing->at < listing->count ? &listing->entries[listing->at++] : NULL;
}

struct dirent *readdir(DIR *folder) { return next_entry(folder, CALLER); }
#ifdef __GLIBC__
_Static_assert(sizeof(struct dirent64) == sizeof(struct dirent), "only 64-bit systems are supported");
struct dirent64 *readdir64(DIR *folder) { return (struct dirent64 *)next_entry(folder, CALLER); }
#endif

long telldir(DIR *folder) {
    struct listing *listing = listing_of(folder, false);
    return listing ? listing->at : NEXT(telldir)(folder);
}

void seekdir(DIR *folder, long at) {
    struct listing *listing = listing_of(folder, false);
    if (listing) listing->at = at;
    else NEXT(seekdir)(folder, at);
}

void rewinddir(DIR *folder) {
    forget_listing(folder);
    NEXT(rewinddir)(folder);
}

int closedir(DIR *folder) {
    forget_listing(folder);
    return NEXT(closedir)(folder);
}

/* These read folders inside the C library, where `readdir` above is not called. Each takes at most
 * five pointers or numbers, which are passed on as they are. */
#define WALKS(name, is_unsorted) \
    long walk_##name(long a, long b, long c, long d, long e) __asm__(#name); \
    long walk_##name(long a, long b, long c, long d, long e) { \
        note_unsorted_walk(is_unsorted); \
        return ((__typeof__(walk_##name) *)next_symbol(#name))(a, b, c, d, e); }
WALKS(ftw, true)
WALKS(ftw64, true)
WALKS(nftw, true)
WALKS(nftw64, true)
WALKS(getdents64, true)
WALKS(fts_open, !c)
WALKS(fts64_open, !c)
WALKS(scandir, !d)
WALKS(scandir64, !d)
WALKS(scandirat, !e)
WALKS(glob, b & GLOB_NOSORT)
WALKS(glob64, b & GLOB_NOSORT)
