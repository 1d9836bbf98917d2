/*
 * Programs linked with musl inherit LD_PRELOAD too, and musl's loader refuses to start a program
 * if a preloaded library needs a symbol that musl lacks. This file defines, hidden inside the shim,
 * the glibc-only symbols that the compiler, glibc's headers and static libraries refer to. Where
 * the shim itself calls a glibc-only function, it uses a weak reference instead.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__aarch64__)
/*
 * glibc keeps the stack canary in its loader, which a musl system lacks. This canary is its own
 * address, so it is as random as the address space layout.
 */
void *__stack_chk_guard = (void *)&__stack_chk_guard;
#endif

extern void *__dso_handle;
typedef void fork_handler(void);
__attribute__((weak, visibility("default"))) int
__register_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child, void *owner);

int pthread_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child);
int __sprintf_chk(char *buffer, int flag, size_t size, const char *format, ...);

int pthread_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child)
{
    return __register_atfork ? __register_atfork(prepare, parent, child, __dso_handle) : ENOMEM;
}

/* libiberty's demangler calls this, because Debian builds it with _FORTIFY_SOURCE. */
__attribute__((format(printf, 4, 5))) int __sprintf_chk(char *buffer, int flag, size_t size,
                                                        const char *format, ...)
{
    (void)flag;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length >= size)
        abort();
    return length;
}

/*
 * Since glibc 2.38, <stdlib.h> renames strtol() and its relatives to __isoc23_strtol() and so on.
 * Each definition below calls the function of the original name. The two differ only in accepting
 * a "0b" prefix in bases 0 and 2, which the shim does not use.
 */
#define DEFINE_ISOC23(type, name)                                                \
    type original_##name(const char *text, char **end, int base) __asm__(#name); \
    type __isoc23_##name(const char *text, char **end, int base);                \
    type __isoc23_##name(const char *text, char **end, int base)                 \
    {                                                                            \
        return original_##name(text, end, base);                                 \
    }

DEFINE_ISOC23(long, strtol)
DEFINE_ISOC23(unsigned long, strtoul)
DEFINE_ISOC23(long long, strtoll)
DEFINE_ISOC23(unsigned long long, strtoull)
