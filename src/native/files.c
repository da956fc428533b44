/* Asks the controller before a process changes a file outside the run's own folders, or uses a
 * server. The rules are in `engine/protection/access_policy.py`.
 *
 * The kernel refuses writes by itself, but does not say which, and does not protect a file's mode,
 * owner and times.
 */
#include "shared.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utime.h>

/* The worker's file `access`: the controller's port, the worker's key, and the run's own folders. */
static char contact[8 * PATH_MAX];
#define AFTER(field) ((field) + strlen(field) + 1)

__attribute__((constructor)) static void read_guard(void) {
    const char *folder = getenv("MREGTEST_WORKER_DIR");
    char path[PATH_MAX];
    int before = errno;
    bool is_named = HAS_OWN_LIBC && folder && snprintf(path, sizeof path, "%s/access", folder) < PATH_MAX;
    int file = is_named ? NEXT(open)(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0 && NEXT(read)(file, contact, sizeof contact - 2) < 0) *contact = 0;
    if (file >= 0) close(file);
    errno = before;
}

static bool send_field(int server, const char *field) {
    for (ssize_t left = strlen(field) + 1, sent; left; field += sent, left -= sent)
        if ((sent = send(server, field, left, MSG_NOSIGNAL)) < 0) {
            if (errno != EINTR) return false;
            sent = 0;
        }
    return true;
}

/* Returns the controller's answer. A signal never ends the wait, since the call that is about to
 * be made might not be one that signals interrupt. The thread does not sleep meanwhile, or the
 * scheduler of threads would take it for blocked and pass on its turn. */
static bool ask(const char *action, const char *path, const char *source) {
    int port = 0;
    /* Newer headers turn `atoi` into a function that older C libraries lack. */
    for (const char *digit = contact; *digit; digit++) port = 10 * port + *digit - '0';
    struct sockaddr_in to = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int before = errno, server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char answer = 'n';
    if (server < 0) return false;
    if (NEXT(connect)(server, (struct sockaddr *)&to, sizeof to) && errno == EINTR)
        while (NEXT(poll)(&(struct pollfd){server, POLLOUT, 0}, 1, -1) < 0 && errno == EINTR) {}
    if (send_field(server, AFTER(contact)) && send_field(server, action) && send_field(server, path)
        && send_field(server, source))
        while (recv(server, &answer, 1, MSG_DONTWAIT) < 0 && (errno == EAGAIN || errno == EINTR)) sched_yield();
    close(server);
    errno = answer == 'y' ? before : EACCES;
    return answer == 'y';
}

/* Makes a name absolute, with the links of its folder resolved. No name means the descriptor. */
static bool locate(int at, const char *name, char *path) {
    char folder[PATH_MAX];
    int used = at == AT_FDCWD || (name && *name == '/') ? 0 : sprintf(folder, "/proc/self/fd/%d/", at);
    if (!name || !*name) {
        if (!used) return name && getcwd(path, PATH_MAX);
        folder[used - 1] = 0;
        ssize_t length = readlink(folder, path, PATH_MAX - 1);
        return length > 0 && (path[length] = 0, *path == '/');
    }
    size_t end = strlen(name), start;
    while (end > 1 && name[end - 1] == '/') end--;
    for (start = end; start && name[start - 1] != '/';) start--;
    if (snprintf(folder + used, PATH_MAX - used, "%.*s.", (int)start, name) >= PATH_MAX - used) return false;
    if (!realpath(folder, path)) return false;
    used = path[1] ? strlen(path) : 0;
    return snprintf(path + used, PATH_MAX - used, "/%.*s", (int)(end - start), name + start) < PATH_MAX - used;
}

static bool is_own(const char *path) {
    char target;
    for (const char *folder = AFTER(AFTER(contact)); *folder; folder = AFTER(folder))
        if (!strncmp(path, folder, strlen(folder))) return readlink(path, &target, 1) < 0;
    return !strcmp(path, "/dev/null");
}

/* A name that cannot be located is left to the call itself, which then fails. */
static bool allows_two(const char *action, int at, const char *name, int source_at, const char *source) {
    char path[PATH_MAX], other[PATH_MAX];
    int before = errno;
    *other = 0;
    bool must_ask = action && *contact && locate(at, name, path) && (!source || locate(source_at, source, other))
        && !(is_own(path) && (!source || is_own(other)));
    errno = before;
    return !must_ask || ask(action, path, other);
}

#define ALLOWS(action, at, name) allows_two(action, at, name, 0, NULL)
#define HERE AT_FDCWD
#define NAME const char *name
#define CHECKS(function, is_allowed, parameters, arguments) int function parameters; \
    int function parameters { return (is_allowed) ? NEXT(function) arguments : -1; }

/* Opening */

static bool may_open(int at, NAME, int flags) {
    char nameless[PATH_MAX];
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return snprintf(nameless, PATH_MAX, "%s/XXXXXX", name) >= PATH_MAX || ALLOWS("create", at, nameless);
    if (flags & O_PATH || !(flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC))) return true;
    return ALLOWS(!(flags & O_CREAT) ? "modify" : flags & O_EXCL ? "create" : "write", at, name);
}

#define OPENS(function, at, parameters, arguments) int function parameters { \
    va_list given; \
    va_start(given, flags); \
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(given, mode_t) : 0; \
    va_end(given); \
    return may_open(at, name, flags) ? NEXT(function) arguments : -1; }
#define OPENS_STREAM(function, parameters, arguments) FILE *function parameters { \
    const char *action = *mode != 'r' ? "write" : strchr(mode, '+') ? "modify" : NULL; \
    return ALLOWS(action, HERE, name) ? NEXT(function) arguments : NULL; }
/* The C library chooses the name and makes the file in one step. */
#define MAKES_TEMPORARY(type, function, failed, parameters, arguments) type function parameters { \
    type result = ALLOWS("create", HERE, name) ? NEXT(function) arguments : failed; \
    if (result != failed) ALLOWS("created", HERE, name); \
    return result; }

#define FOR_OFFSET(bits, offset) \
    OPENS(open##bits, HERE, (NAME, int flags, ...), (name, flags, mode)) \
    OPENS(openat##bits, at, (int at, NAME, int flags, ...), (at, name, flags, mode)) \
    CHECKS(__open##bits##_2, may_open(HERE, name, flags), (NAME, int flags), (name, flags)) \
    CHECKS(__openat##bits##_2, may_open(at, name, flags), (int at, NAME, int flags), (at, name, flags)) \
    CHECKS(creat##bits, ALLOWS("write", HERE, name), (NAME, mode_t mode), (name, mode)) \
    CHECKS(truncate##bits, ALLOWS("modify", HERE, name), (NAME, offset size), (name, size)) \
    OPENS_STREAM(fopen##bits, (NAME, const char *mode), (name, mode)) \
    OPENS_STREAM(freopen##bits, (NAME, const char *mode, FILE *stream), (name, mode, stream)) \
    MAKES_TEMPORARY(int, mkstemp##bits, -1, (char *name), (name)) \
    MAKES_TEMPORARY(int, mkostemp##bits, -1, (char *name, int flags), (name, flags)) \
    MAKES_TEMPORARY(int, mkstemps##bits, -1, (char *name, int suffix), (name, suffix)) \
    MAKES_TEMPORARY(int, mkostemps##bits, -1, (char *name, int suffix, int flags), (name, suffix, flags)) \
    FILE *tmpfile##bits(void) { return may_open(HERE, P_tmpdir, O_TMPFILE) ? NEXT(tmpfile##bits)() : NULL; }
FOR_OFFSET(, off_t)
#ifdef __GLIBC__
FOR_OFFSET(64, off64_t)
#endif
MAKES_TEMPORARY(char *, mkdtemp, NULL, (char *name), (name))

/* Making, moving and removing */

#define SOURCE const char *source
CHECKS(mkdir, ALLOWS("create", HERE, name), (NAME, mode_t mode), (name, mode))
CHECKS(mkdirat, ALLOWS("create", at, name), (int at, NAME, mode_t mode), (at, name, mode))
CHECKS(mkfifo, ALLOWS("create", HERE, name), (NAME, mode_t mode), (name, mode))
CHECKS(symlink, ALLOWS("create", HERE, name), (SOURCE, NAME), (source, name))
CHECKS(symlinkat, ALLOWS("create", at, name), (SOURCE, int at, NAME), (source, at, name))
CHECKS(link, allows_two("link", HERE, name, HERE, source), (SOURCE, NAME), (source, name))
CHECKS(linkat, allows_two("link", at, name, from, source), (int from, SOURCE, int at, NAME, int flags),
       (from, source, at, name, flags))
CHECKS(rename, allows_two("move", HERE, name, HERE, source), (SOURCE, NAME), (source, name))
CHECKS(renameat, allows_two("move", at, name, from, source), (int from, SOURCE, int at, NAME), (from, source, at, name))
CHECKS(renameat2, allows_two("move", at, name, from, source), (int from, SOURCE, int at, NAME, unsigned flags),
       (from, source, at, name, flags))
CHECKS(unlink, ALLOWS("remove", HERE, name), (NAME), (name))
CHECKS(unlinkat, ALLOWS("remove", at, name), (int at, NAME, int flags), (at, name, flags))
CHECKS(rmdir, ALLOWS("remove", HERE, name), (NAME), (name))
CHECKS(remove, ALLOWS("remove", HERE, name), (NAME), (name))

/* Modes, owners, times and extended attributes: by name, of a link itself, and by descriptor */

#define MODIFIES(function, parameters, arguments) \
    CHECKS(function, ALLOWS("modify", HERE, name), (NAME, LIST parameters), (name, LIST arguments)) \
    CHECKS(l##function, ALLOWS("modify-link", HERE, name), (NAME, LIST parameters), (name, LIST arguments)) \
    CHECKS(f##function, ALLOWS("modify-link", at, NULL), (int at, LIST parameters), (at, LIST arguments))
#define MODIFIES_AT(function, parameters, arguments) \
    CHECKS(function, ALLOWS(flags & AT_SYMLINK_NOFOLLOW ? "modify-link" : "modify", at, name), \
           (int at, NAME, LIST parameters, int flags), (at, name, LIST arguments, flags))
MODIFIES(chmod, (mode_t mode), (mode))
MODIFIES(chown, (uid_t user, gid_t group), (user, group))
MODIFIES(utimes, (const struct timeval times[2]), (times))
MODIFIES(setxattr, (const char *key, const void *value, size_t size, int flags), (key, value, size, flags))
MODIFIES(removexattr, (const char *key), (key))
MODIFIES_AT(fchmodat, (mode_t mode), (mode))
MODIFIES_AT(fchownat, (uid_t user, gid_t group), (user, group))
MODIFIES_AT(utimensat, (const struct timespec times[2]), (times))
CHECKS(utime, ALLOWS("modify", HERE, name), (NAME, const struct utimbuf *times), (name, times))
CHECKS(futimens, ALLOWS("modify-link", at, NULL), (int at, const struct timespec times[2]), (at, times))
CHECKS(futimesat, ALLOWS("modify", at, name), (int at, NAME, const struct timeval times[2]), (at, name, times))

/* Servers */

/* Returns the port of an internet address, or -1. It lies at the same place in both versions. */
static int port_of(const struct sockaddr *address, socklen_t size) {
    struct sockaddr_in four;
    if (!address || size < sizeof four || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return -1;
    memcpy(&four, address, sizeof four);
    return ntohs(four.sin_port);
}

static bool ask_about_port(const char *action, int port) {
    char text[16];
    sprintf(text, "%d", port);
    return !*contact || ask(action, text, "");
}

/* Copies the path of a Unix socket, and returns false if the address has none. */
static bool path_of(const struct sockaddr *address, socklen_t size, char *name) {
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    if (!address || size <= start || size > sizeof(struct sockaddr_un) || address->sa_family != AF_UNIX) return false;
    return sprintf(name, "%.*s", (int)(size - start), (const char *)address + start) > 0;
}

bool may_connect(const struct sockaddr *address, socklen_t size, bool is_remote) {
    char name[sizeof(struct sockaddr_un)], path[PATH_MAX];
    int port = port_of(address, size);
    if (port > 0) return ask_about_port("port", is_remote ? 0 : port);
    bool is_foreign = *contact && path_of(address, size, name) && locate(HERE, name, path) && !is_own(path);
    return !is_foreign || access(path, F_OK) || ask_about_port("port", 0);
}

int bind(int file, ADDRESS to, socklen_t size) {
    char name[sizeof(struct sockaddr_un)];
    struct sockaddr_storage chosen;
    socklen_t length = sizeof chosen;
    int port = port_of(POINTER(to), size);
    if (port > 0 && !ask_about_port("port", port)) return -1;
    if (path_of(POINTER(to), size, name) && !ALLOWS("create", HERE, name)) return -1;
    int result = NEXT(bind)(file, to, size);
    if (!result && !port && !getsockname(file, (struct sockaddr *)&chosen, &length))
        ask_about_port("own-port", port_of((struct sockaddr *)&chosen, length));
    return result;
}
