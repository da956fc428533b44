/* What the files of the preloaded library have in common. Include it before any other header. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <stdbool.h>
#include <sys/socket.h>

#define HIDDEN __attribute__((visibility("hidden")))

/* The C library's own function of this name. */
#define NEXT(name) (__extension__({ \
    static void *_Atomic found; \
    (__typeof__(name) *)(found ? found : (found = next_symbol(#name))); }))
HIDDEN void *next_symbol(const char *name);

#ifdef __GLIBC__
#define ADDRESS __CONST_SOCKADDR_ARG
#define OUT_ADDRESS __SOCKADDR_ARG
#define POINTER(address) address.__sockaddr__
#else
#define ADDRESS const struct sockaddr *
#define OUT_ADDRESS struct sockaddr *
#define POINTER(address) address
#endif

HIDDEN bool may_connect(const struct sockaddr *address, socklen_t size, bool is_remote);
