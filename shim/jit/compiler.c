#include "shim/jit/compiler.h"

#include "policy/tables/cuda_errors.h"
#include "probe/code/cubin.h"
#include "probe/machine/ptxas.h"
#include "shim/api/cuda_types.h"
#include "shim/jit/cache.h"
#include "shim/track/cuda.h"

#include <stdlib.h>

/* A unit of PyTorch can draw tens of thousands of errors. What is cut off shows in the next pass.
 */
#define LOG_SIZE (16U << 20)

/* Adding PTX to a link compiles it at once, whatever the loading mode, and loads nothing. */
static char *link_and_log(struct cursor ptx)
{
    int (*create)(unsigned, int *, void **, void **) = driver_function("cuLinkCreate_v2");
    int (*add)(void *, int, const void *, size_t, const char *, unsigned, int *, void **) =
        driver_function("cuLinkAddData_v2");
    int (*complete)(void *, void **, size_t *) = driver_function("cuLinkComplete");
    int (*destroy)(void *) = driver_function("cuLinkDestroy");
    char *log = create && add && complete && destroy ? calloc(1, LOG_SIZE + 1) : NULL;
    int options[] = {JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE};
    void *values[] = {log, (void *)(uintptr_t)LOG_SIZE};
    void *link, *cubin;
    size_t size;
    if (!log || create(2, options, values, &link) != 0) {
        free(log);
        return NULL;
    }
    int code = add(link, JIT_INPUT_PTX, ptx.bytes, ptx.size + 1, "rescue", 0, NULL, NULL);
    if (code == 0)
        code = complete(link, &cubin, &size);
    destroy(link);
    /* Only these two errors are about the text; a missing compiler has no opinion on it. */
    bool about_text = (code == ERROR_INVALID_PTX || code == ERROR_PTX_VERSION) && *log;
    char *messages = code == 0 || about_text ? strdup(code ? log : "") : NULL;
    free(log);
    return messages;
}

/* `ptx` is followed by a NUL. The compiler needs a context on the GPU that it compiles for. */
static char *ask_driver(struct cursor ptx, const struct device *device)
{
    int (*current)(int *) = driver_function("cuCtxGetDevice");
    int ordinal;
    if (current && current(&ordinal) == 0 && ordinal == device->index)
        return link_and_log(ptx);
    int (*retain)(void **, int) = driver_function("cuDevicePrimaryCtxRetain");
    int (*release)(int) = driver_function("cuDevicePrimaryCtxRelease_v2");
    int (*push)(void *) = driver_function("cuCtxPushCurrent_v2");
    int (*pop)(void **) = driver_function("cuCtxPopCurrent_v2");
    if (!release)
        release = driver_function("cuDevicePrimaryCtxRelease");
    void *context;
    if (!retain || !release || !push || !pop || retain(&context, device->index) != 0)
        return NULL;
    char *messages = NULL;
    if (push(context) == 0) {
        messages = link_and_log(ptx);
        pop(&context);
    }
    release(device->index);
    return messages;
}

static char *check(void *context, struct cursor ptx, struct arch target)
{
    (void)target;
    const struct device *device = context;
    struct cursor parts[] = {ptx, cursor_of_string(driver_path()),
                             cursor_over(&device->driver, sizeof device->driver),
                             cursor_over(&device->arch, sizeof device->arch)};
    struct cache_key key = cache_key(parts, sizeof parts / sizeof *parts);
    struct blob kept;
    bool known = cache_get(&key, &kept);
    char *messages =
        known ? strndup((const char *)kept.data.bytes, kept.data.size) : ask_driver(ptx, device);
    /* A compiler that read the text has at least the canary to complain of. */
    if (!known && messages && *messages)
        cache_put(&key, cursor_of_string(messages));
    blob_deinit(&kept);
    free(driver_take_log());
    return messages;
}

static bool assemble(void *context, struct cursor ptx, struct arch target, struct cursor options,
                     struct blob *cubin_ret)
{
    const struct device *device = context;
    struct ptxas ptxas;
    if (!ptxas_find(device->arch, device->driver, &ptxas))
        return false;
    struct cursor parts[] = {ptx, options, cursor_of_string(ptxas.banner),
                             cursor_over(&target.number, sizeof target.number)};
    struct cache_key key = cache_key(parts, sizeof parts / sizeof *parts);
    bool made = cache_get(&key, cubin_ret);
    if (!made) {
        blob_deinit(cubin_ret);
        free(ptxas_run(&ptxas, ptx, target, options, cubin_ret));
        made =
            cubin_ret->data.size && cubin_describe(cubin_ret->data, &(struct image){0}) == READ_OK;
        if (made)
            cache_put(&key, cubin_ret->data);
        else
            blob_deinit(cubin_ret);
    }
    ptxas_deinit(&ptxas);
    return made;
}

struct compiler compiler_for(const struct device *device)
{
    return (struct compiler){check, assemble, (void *)device};
}

char *compiler_log_of(const struct unit *unit, const struct image *image,
                      const struct device *device)
{
    struct blob blob = {0};
    char *text = NULL;
    if (device->index >= 0 && image_unpack(&unit->source, image, &blob) == READ_OK)
        text = strndup((const char *)blob.data.bytes, blob.data.size);
    blob_deinit(&blob);
    char *messages = text ? ask_driver(cursor_of_string(text), device) : NULL;
    free(text);
    return messages;
}
