#include "shim/loader/call_stack.h"

#include "probe/binary/elf.h"
#include "shim/loader/objects.h"
#include "shim/process/store.h"

#define FRAME_LIMIT 96

/* musl lacks this function and its header; see musl.c. */
__attribute__((weak, visibility("default"))) int backtrace(void **frames, int room);

static bool prepared;

void call_stack_prepare(void)
{
    if (backtrace && !__atomic_load_n(&prepared, __ATOMIC_ACQUIRE))
        __atomic_store_n(&prepared, backtrace(&(void *){NULL}, 1) > 0, __ATOMIC_RELEASE);
}

size_t call_stack_read(void ***frames_ret)
{
    void **frames = malloc(FRAME_LIMIT * sizeof *frames);
    *frames_ret = frames;
    int depth =
        frames && __atomic_load_n(&prepared, __ATOMIC_ACQUIRE) ? backtrace(frames, FRAME_LIMIT) : 0;
    size_t count = 0;
    for (int i = 0; i < depth; i++) {
        if (!address_is_in_shim(frames[i]))
            frames[count++] = frames[i];
    }
    return count;
}

const char *frame_function(const void *frame)
{
    struct object object;
    const char *path = object_at(frame, &object) ? object_path(&object) : NULL;
    if (!path)
        return "";
    /* A return address lies after its call, and so may be past the end of the function. */
    uintptr_t address = (uintptr_t)frame - object.base - 1;
    struct store_key key = {STORED_FUNCTION_NAME, path, (long)address};
    const char *known = store_find(key);
    OPENED_FILE(source);
    if (known || !source_open(path, &source))
        return known ?: "";
    AUTO(elf) elf;
    AUTO_FREE char *name =
        elf_init(&source, &elf) == READ_OK ? elf_function_at(&elf, address) : NULL;
    return store_add_string(key, name ?: "") ?: "";
}
