/* What the files of the preloaded library have in common. Include it before any other header.
 *
 * A program dies as it starts if its loader cannot find a symbol that this library needs. So the
 * library is linked against no C library, and needs only what both musl and every glibc have.
 */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <stdbool.h>
#include <sys/socket.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define WEAK extern __attribute__((weak))
#define LIST(...) __VA_ARGS__

/* The C library's own function of this name. */
#define NEXT(name) NEXT_NAMED(name, #name)
#define NEXT_NAMED(like, name) (__extension__({ \
    static void *_Atomic found; \
    (__typeof__(like) *)(found ? found : (found = next_symbol(name))); }))
HIDDEN void *next_symbol(const char *name);

/* In a program on the other C library, this one passes every call on and does nothing else. */
WEAK const char *gnu_get_libc_version(void);

#ifdef __GLIBC__
#define HAS_OWN_LIBC (gnu_get_libc_version != 0)
#define ADDRESS __CONST_SOCKADDR_ARG
#define OUT_ADDRESS __SOCKADDR_ARG
#define POINTER(address) address.__sockaddr__
#else
#define HAS_OWN_LIBC (gnu_get_libc_version == 0)
#define ADDRESS const struct sockaddr *
#define OUT_ADDRESS struct sockaddr *
#define POINTER(address) address
#endif

HIDDEN bool may_connect(const struct sockaddr *address, socklen_t size, bool is_remote);
