/*
 * LD_PRELOAD is inherited by musl programs too, and musl's loader refuses to start one if a
 * preloaded library lacks a symbol. These stand in for those that the toolchain asks of glibc
 * alone; our own calls to such functions are weak.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__aarch64__)
/* glibc's lies in its loader, which a musl system lacks. This one is as random as the address. */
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

/* For the demangler. */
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
