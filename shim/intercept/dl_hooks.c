/* The shim's own dlsym, dlerror and dlclose, which stand in front of the loader's. */
#include "policy/tables/ffi.h"
#include "shim/diagnose/installation.h"
#include "shim/intercept/routes.h"
#include "shim/intercept/wrappers.h"
#include "shim/loader/binding.h"
#include "shim/loader/pins.h"
#include "shim/loader/real_dl.h"
#include "shim/track/legacy_static_runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT char *dlerror(void)
{
    char *message = real_dlerror();
    if (message) {
        PRESERVE_CALLER_STATE;
        missing_library_saw_dlerror(message);
    }
    return message;
}

EXPORT int dlclose(void *handle)
{
    int saved_errno = errno;
    routes_suspend();
    pins_take_references();
    errno = saved_errno;
    int result = real_dlclose(handle);
    PRESERVE_CALLER_STATE;
    /* Closing a pin after a failure would wipe out the error that the program has yet to fetch. */
    if (result == 0)
        pins_release_unused();
    routes_resume();
    missing_library_saw_dlclose();
    return result;
}

/*
 * This is returned in two registers. If `jump` is set, the assembly code below jumps there with the
 * original arguments, and otherwise it returns `result`.
 */
struct dlsym_decision {
    dlsym_function *jump;
    void *result;
};

static struct dlsym_decision look_up(void *handle, const char *name, const void *caller)
{
    dlsym_function *next = real_dlsym();
    enum entry entry = entry_of_symbol(name);
    static_runtime_saw_lookup(caller, name);
    /* RTLD_NEXT depends on the caller in ways that only the loader can follow. */
    if (entry == ENTRY_COUNT || handle == RTLD_NEXT)
        return (struct dlsym_decision){.jump = next};
    void *real = next(handle, name);
    PRESERVE_CALLER_STATE;
    /* The caller's own scope may have libraries that ours lacks, if they were opened RTLD_LOCAL. */
    if (!real && handle == RTLD_DEFAULT) {
        real = binding_find_local(caller, name, NULL);
        if (!real)
            return (struct dlsym_decision){.jump = next};
        real_dlerror();
    }
    return (struct dlsym_decision){.result = real ? wrapper_for(entry, real) : NULL};
}

static struct dlsym_decision look_up_walk(void *handle, const char *name, const void *caller)
{
    PRESERVE_CALLER_STATE;
    dlsym_function *next = real_dlsym();
    const char *file = strcmp(name, "dl_iterate_phdr") == 0 ? path_at(caller) : NULL;
    if (file && file_is_ffi(file) && next(handle, name) == (void *)dl_iterate_phdr)
        return (struct dlsym_decision){.result = walk_for_script};
    return (struct dlsym_decision){.jump = next};
}

UNINSTRUMENTED __attribute__((used)) static struct dlsym_decision
decide_dlsym(void *handle, const char *name, const void *caller)
{
    if (name && may_be_cuda_symbol(name))
        return look_up(handle, name, caller);
    if (name && name[0] == 'd' && name[1] == 'l' && name[2] == '_' && handle != RTLD_NEXT)
        return look_up_walk(handle, name, caller);
    return (struct dlsym_decision){.jump = real_dlsym()};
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
