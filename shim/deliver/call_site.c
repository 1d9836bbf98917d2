#include "shim/deliver/call_site.h"

#include "base/string.h"
#include "policy/tables/ffi.h"
#include "shim/api/entries.h"
#include "shim/loader/call_stack.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/loader/objects.h"
#include "shim/process/store.h"
#include "shim/python/python.h"

#include <stdlib.h>
#include <unistd.h>

static bool is_installed(const char *file)
{
    return string_matches_any("*/site-packages/* */dist-packages/* */lib/python3* */lib64/python3* "
                              "<frozen* /lib/* /lib64/* /usr/lib/* /usr/lib64/* /usr/local/cuda*",
                              file);
}

static const char *relative_to_here(const char *path)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    size_t length = here ? strlen(here) : 0;
    bool inside = length > 1 && strncmp(path, here, length) == 0 && path[length] == '/';
    return inside ? path + length + 1 : path;
}

/* Describes the innermost frame that is the user's own, or else the innermost of all. */
static void describe_script(const struct python_frames *frames, struct text *out)
{
    size_t count = frames->own_count ? frames->own_count : frames->count, own = 0;
    while (own < count && is_installed(text_string(&frames->each[own].file)))
        own++;
    const struct python_frame *frame = &frames->each[own < count ? own : 0];
    text_printf(out, "%s:%ld in %s%s", relative_to_here(text_string(&frame->file)), frame->line,
                text_string(&frame->function),
                frames->own_count ? "" : " (where the main thread is)");
}

static void add_to_hash(struct call_site *site, unsigned long value)
{
    site->stack_hash = (long)(((unsigned long)site->stack_hash ^ value) * 0x100000001B3);
}

static void read_python(const struct python_frames *frames, struct call_site *site)
{
    for (size_t i = 0; i < frames->own_count; i++) {
        const char *file = text_string(&frames->each[i].file);
        add_to_hash(site, (unsigned long)frames->each[i].line);
        if (!site->loader && *file != '<' && !file_is_ffi(file))
            site->loader = store_intern(file);
    }
    describe_script(frames, &site->script);
}

/* nvcc gives a kernel's host function the kernel's own name. The rest are NVIDIA's templates. */
static bool is_part_of_launch(const char *function, const char *kernel)
{
    return entry_of_symbol(function) != ENTRY_COUNT || (kernel && strcmp(function, kernel) == 0) ||
           string_matches_any("*__device_stub_* _Z[0-9][0-9]cuda* _ZL[0-9][0-9]cuda* _ZN3cub* "
                              "_ZNK3cub* _ZN6thrust* _ZNK6thrust*",
                              function);
}

/* Takes the innermost named function that is the user's own, or else the innermost of all. */
static void read_native(void *const *stack, size_t depth, const char *kernel,
                        struct call_site *site)
{
    size_t first = 0;
    for (size_t i = 0; i < depth; i++) {
        add_to_hash(site, (uintptr_t)stack[i]);
        if (is_part_of_launch(frame_function(stack[i]), kernel))
            first = i + 1;
    }
    for (size_t i = first; i < depth; i++) {
        const char *function = frame_function(stack[i]), *file = path_at(stack[i]);
        if (!*function || !file || file_is_ffi(file) || string_starts(function, "_start") ||
            string_starts(function, "__libc_start") || (site->function && is_installed(file)))
            continue;
        site->function = function;
        site->function_file = file;
        if (!is_installed(file))
            return;
    }
}

/* The interpreter's own frames lie between an FFI and the script that called it. */
static const char *native_loader(void *const *stack, size_t depth, bool has_script)
{
    const char *interpreter = has_script ? path_at(symbol_anywhere("Py_IsInitialized")) : NULL;
    for (size_t i = 0; i < depth; i++) {
        const char *file = path_at(stack[i]);
        if (file && file == interpreter)
            return NULL;
        if (file && !file_is_ffi(file))
            return file;
    }
    return NULL;
}

void call_site_init(const char *kernel, struct call_site *ret)
{
    AUTO(python_frames) frames;
    *ret = (struct call_site){.in_python = python_frames_init(&frames)};
    ret->has_own_frames = frames.own_count;
    AUTO_FREE void **stack = NULL;
    size_t depth = call_stack_read(&stack);
    ret->loader = native_loader(stack, depth, frames.count);
    if (frames.count)
        read_python(&frames, ret);
    else
        read_native(stack, depth, kernel, ret);
}

void call_site_deinit(struct call_site *site)
{
    text_deinit(&site->script);
}
