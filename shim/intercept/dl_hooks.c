#include "shim/intercept/dl_hooks.h"

#include "shim/diagnose/installation.h"
#include "shim/intercept/routes.h"
#include "shim/loader/binding.h"
#include "shim/track/legacy_static_runtime.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

/* Sanitizers call dlsym while they start, before their own instrumentation can run. */
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

/* Looking this up fails, which leaves a pending dlerror that can be recognised. */
#define PLACEHOLDER "kimgshim_saved_dlerror"

typedef void *dlsym_function(void *handle, const char *name);

__attribute__((used)) static dlsym_function *next_dlsym;

/* See musl.c. */
#pragma weak dlvsym

/* glibc 2.34 moved dlsym and gave it a new version; the old one differs by processor. */
UNINSTRUMENTED static dlsym_function *find_next_dlsym(void)
{
    dlsym_function *found = __atomic_load_n(&next_dlsym, __ATOMIC_ACQUIRE);
    if (found)
        return found;
    if (!dlvsym)
        return symbol_after_shim("dlsym");
#if defined(__x86_64__)
    found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
#else
    found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
#endif
    if (!found)
        found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    /* dlvsym passes over other interposers, which must keep their turn. */
    dlsym_function *next = found ? found(RTLD_NEXT, "dlsym") : NULL;
    if (next)
        found = next;
    __atomic_store_n(&next_dlsym, found, __ATOMIC_RELEASE);
    return found;
}

static void *next_function(void **cache, const char *name)
{
    void *function = __atomic_load_n(cache, __ATOMIC_ACQUIRE);
    if (!function) {
        AS_GUEST;
        function = symbol_after_shim(name);
        __atomic_store_n(cache, function, __ATOMIC_RELEASE);
    }
    return function;
}

static char *next_dlerror(void)
{
    static void *cache;
    char *(*function)(void) = next_function(&cache, "dlerror");
    return function ? function() : NULL;
}

static THREAD_LOCAL char *saved_error;

EXPORT char *dlerror(void)
{
    char *message = next_dlerror();
    if (message && saved_error && strstr(message, PLACEHOLDER))
        message = saved_error;
    if (message) {
        AS_GUEST;
        installation_saw_dlerror(message);
    }
    return message;
}

void *dl_find_next(const char *name, const char *version)
{
    const char *pending = next_dlerror();
    if (pending && !strstr(pending, PLACEHOLDER)) {
        free(saved_error);
        saved_error = strdup(pending);
    }
    dlsym_function *lookup = find_next_dlsym();
    void *found = version && dlvsym ? dlvsym(RTLD_NEXT, name, version) : lookup(RTLD_NEXT, name);
    if (pending)
        lookup(RTLD_NEXT, PLACEHOLDER);
    else
        next_dlerror();
    return found;
}

EXPORT int dlclose(void *handle)
{
    static void *cache;
    int (*function)(void *) = next_function(&cache, "dlclose");
    routes_suspend();
    int result = function(handle);
    routes_resume();
    return result;
}

/* Returned in two registers. If `jump` is set, the entry code goes there with the arguments. */
struct decision {
    dlsym_function *jump;
    void *result;
};

static struct decision look_up(void *handle, const char *name, const void *caller)
{
    dlsym_function *next = find_next_dlsym();
    enum entry entry = entry_of_symbol(name);
    hidden_loader_saw_lookup(caller, name);
    /* RTLD_NEXT depends on the caller in ways that only the loader can follow. */
    if (entry == ENTRY_COUNT || handle == RTLD_NEXT)
        return (struct decision){.jump = next};
    void *real = next(handle, name);
    AS_GUEST;
    if (!real && handle == RTLD_DEFAULT) {
        real = scope_find_local(caller, name);
        if (!real)
            return (struct decision){.jump = next};
        next_dlerror();
    }
    return (struct decision){.result = real ? entry_wrap(entry, real) : NULL};
}

UNINSTRUMENTED __attribute__((used)) static struct decision
decide_dlsym(void *handle, const char *name, const void *caller)
{
    if (name && may_be_cuda_symbol(name))
        return look_up(handle, name, caller);
    return (struct decision){.jump = find_next_dlsym()};
}

/*
 * The loader takes the meaning of RTLD_DEFAULT and RTLD_NEXT from dlsym's return address, so the
 * real one must be reached by a jump, and C cannot promise one.
 */
#if defined(__x86_64__)
__asm__(".pushsection .text\n"
        ".globl dlsym\n"
        ".type dlsym, @function\n"
        ".p2align 4\n"
        "dlsym:\n"
        "  .cfi_startproc\n"
        "  endbr64\n"
        /* Most names leave here: those that may_be_cuda_symbol could not take. */
        "  mov next_dlsym(%rip), %rax\n"
        "  test %rax, %rax\n"
        "  jz 4f\n"
        "  mov %rsi, %rdx\n"
        "  test %rdx, %rdx\n"
        "  jz 3f\n"
        "  cmpb $'_', (%rdx)\n"
        "  jne 2f\n"
        "  cmpb $'_', 1(%rdx)\n"
        "  jne 3f\n"
        "  add $2, %rdx\n"
        "2:\n"
        "  cmpb $'c', (%rdx)\n"
        "  jne 3f\n"
        "  cmpb $'u', 1(%rdx)\n"
        "  jne 3f\n"
        "  cmpb $'d', 2(%rdx)\n"
        "  jbe 4f\n"
        "3:\n"
        "  jmp *%rax\n"
        "4:\n"
        "  mov (%rsp), %rdx\n"
        "  push %rdi\n"
        "  .cfi_adjust_cfa_offset 8\n"
        "  push %rsi\n"
        "  .cfi_adjust_cfa_offset 8\n"
        "  push %rdx\n"
        "  .cfi_adjust_cfa_offset 8\n"
        "  call decide_dlsym\n"
        "  mov 8(%rsp), %rsi\n"
        "  mov 16(%rsp), %rdi\n"
        "  add $24, %rsp\n"
        "  .cfi_adjust_cfa_offset -24\n"
        "  test %rax, %rax\n"
        "  jz 1f\n"
        "  jmp *%rax\n"
        "1:\n"
        "  mov %rdx, %rax\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size dlsym, . - dlsym\n"
        ".popsection\n");
#elif defined(__aarch64__)
__asm__(".pushsection .text\n"
        ".globl dlsym\n"
        ".type dlsym, %function\n"
        ".p2align 4\n"
        "dlsym:\n"
        "  .cfi_startproc\n"
        "  hint #34\n" /* bti c */
        "  stp x29, x30, [sp, #-32]!\n"
        "  .cfi_def_cfa_offset 32\n"
        "  .cfi_offset x29, -32\n"
        "  .cfi_offset x30, -24\n"
        "  mov x29, sp\n"
        "  stp x0, x1, [sp, #16]\n"
        "  mov x2, x30\n"
        "  bl decide_dlsym\n"
        "  mov x16, x0\n"
        "  mov x9, x1\n"
        "  ldp x0, x1, [sp, #16]\n"
        "  ldp x29, x30, [sp], #32\n"
        "  .cfi_def_cfa_offset 0\n"
        "  .cfi_restore x29\n"
        "  .cfi_restore x30\n"
        "  cbz x16, 1f\n"
        "  br x16\n"
        "1:\n"
        "  mov x0, x9\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size dlsym, . - dlsym\n"
        ".popsection\n");
#else
#error "kimgshim supports x86-64 and aarch64"
#endif
