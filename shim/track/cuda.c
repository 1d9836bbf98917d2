#include "shim/track/cuda.h"

#include "base/cleanup.h"
#include "base/files.h"
#include "base/threads.h"
#include "policy/tables/cuda_errors.h"
#include "probe/machine/libcuda.h"
#include "shim/api/cuda_types.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/process/process.h"

#include <stdio.h>
#include <stdlib.h>

/* Log lines that are older than this belong to an earlier call. */
#define LOG_LIFE_MILLISECONDS 250
/* A longer line is cut. It mostly holds a mangled name, which the diagnosis shows anyway. */
#define LOG_ADVICE ", to get more information"
#define LOG_LINE_LIMIT 200

/*
 * The driver is found by name, since other libraries define a cuInit that would load and start it.
 */
static void *address_if_driver(UNUSED void *unused, const struct object *object)
{
    const char *name = object_soname(object) ?: path_name(object->name);
    return string_starts(name, "libcuda.so") ? object_symbol(object, "cuInit", NULL) : NULL;
}

static void *find_driver(void)
{
    return objects_each(address_if_driver, NULL);
}

static void *function_in(void *driver, const char *name)
{
    return symbol_beside(driver, name);
}

static struct libcuda loaded_libcuda(void)
{
    return (struct libcuda){function_in, find_driver()};
}

void *driver_function(const char *name)
{
    return symbol_beside(find_driver(), name);
}

const char *driver_path(void)
{
    return path_at(find_driver());
}

/* The runtime is asked first, because its current device may have no context in the driver yet. */
static int runtime_device(const struct call *call)
{
    int (*get_device)(int *) = symbol_beside(call->real, "cudaGetDevice");
    int ordinal = -1;
    unsigned outer = thread.outer;
    thread.outer = call->entry + 1;
    if (get_device && get_device(&ordinal) != 0)
        ordinal = -1;
    thread.outer = outer;
    return ordinal;
}

void gpus_init(const struct call *call, struct gpus *ret)
{
    struct libcuda cuda = loaded_libcuda();
    size_t count = libcuda_device_count(&cuda);
    *ret = (struct gpus){.all = count ? calloc(count, sizeof *ret->all) : NULL};
    while (ret->all && ret->count < count &&
           libcuda_device(&cuda, ret->count, &ret->all[ret->count]))
        ret->count++;
    int current = count == 1 ? 0 : -1;
    if (count > 1 && call && entry_is_runtime(call->entry))
        current = runtime_device(call);
    if (count > 1 && current < 0)
        current = libcuda_current_device(&cuda);
    if (current >= 0 && (size_t)current < ret->count)
        ret->current = &ret->all[current];
}

void gpus_deinit(struct gpus *gpus)
{
    free(gpus->all);
}

unsigned driver_cuda_version(void)
{
    struct libcuda cuda = loaded_libcuda();
    return libcuda_version(&cuda);
}

bool driver_loads_lazily(void)
{
    struct libcuda cuda = loaded_libcuda();
    return libcuda_loads_lazily(&cuda);
}

static THREAD_LOCAL struct {
    char lines[640];
    bool complete; /* The last line was the one with which a failing call returns. */
    long long time;
} driver_log;

/* The driver repeats these at every failure, and they are long enough to crowd out the rest. */
static bool is_general_advice(const char *line)
{
    return string_starts(line, "Error handling fatbinary") ||
           string_starts(line, "No available relocatable PTX") ||
           string_starts(line, "You can inspect the binary");
}

static void receive_log(UNUSED void *unused, UNUSED int level, char *message, size_t length)
{
    /* A call that is not wrapped is never diagnosed, so its lines would go to a later one. */
    if (!thread.outer)
        return;
    /* This advice ends several lines, and is for those who call the driver themselves. */
    const char *advice = memmem(message, length, LOG_ADVICE, strlen(LOG_ADVICE));
    length = advice ? (size_t)(advice - message) : length;
    char line[LOG_LINE_LIMIT + 2];
    snprintf(line, sizeof line, "%.*s\n", (int)(length < LOG_LINE_LIMIT ? length : LOG_LINE_LIMIT),
             message);
    bool returns = string_starts(line, "Returning ");
    long long now = monotonic_milliseconds();
    if (now - driver_log.time > LOG_LIFE_MILLISECONDS || (driver_log.complete && !returns))
        *driver_log.lines = 0;
    driver_log.time = now;
    driver_log.complete = returns;
    size_t used = strlen(driver_log.lines);
    if (!is_general_advice(line) && !strstr(driver_log.lines, line) &&
        used + strlen(line) < sizeof driver_log.lines)
        memcpy(driver_log.lines + used, line, strlen(line) + 1);
}

char *driver_take_log(void)
{
    bool fresh = monotonic_milliseconds() - driver_log.time <= LOG_LIFE_MILLISECONDS;
    char *lines = fresh && *driver_log.lines ? strdup(driver_log.lines) : NULL;
    *driver_log.lines = 0;
    return lines;
}

void driver_subscribe_to_log(const void *inside_driver)
{
    static void *subscribed;
    int (*subscribe)(typeof(receive_log) *, void *, void **) =
        symbol_beside(inside_driver, "cuLogsRegisterCallback");
    void *handle;
    if (subscribe && __atomic_exchange_n(&subscribed, subscribe, __ATOMIC_RELAXED) != subscribe)
        subscribe(receive_log, NULL, &handle);
}

/* One unit of PyTorch can give tens of thousands of errors. */
#define LOG_SIZE (16U << 20)

/* Adding PTX to a link compiles it at once, whatever the loading mode, and loads nothing. */
static char *link_and_log(struct cursor ptx)
{
    int (*create)(unsigned, int *, void **, void **) = driver_function("cuLinkCreate_v2");
    int (*add)(void *, int, const void *, size_t, const char *, unsigned, int *, void **) =
        driver_function("cuLinkAddData_v2");
    int (*complete)(void *, void **, size_t *) = driver_function("cuLinkComplete");
    int (*destroy)(void *) = driver_function("cuLinkDestroy");
    AUTO_FREE char *log = create && add && complete && destroy ? calloc(1, LOG_SIZE + 1) : NULL;
    int options[] = {JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE};
    void *values[] = {log, (void *)(uintptr_t)LOG_SIZE};
    void *link, *cubin;
    size_t size;
    if (!log || create(2, options, values, &link) != 0)
        return NULL;
    int code = add(link, JIT_INPUT_PTX, ptx.bytes, ptx.size + 1, "rescue", 0, NULL, NULL);
    if (code == 0)
        code = complete(link, &cubin, &size);
    destroy(link);
    /* Only these two errors are about the PTX. Others come from the driver itself. */
    bool about_text = (code == ERROR_INVALID_PTX || code == ERROR_PTX_VERSION) && *log;
    return code == 0 || about_text ? strdup(code ? log : "") : NULL;
}

/* The compiler needs a current context on the GPU that it compiles for. */
char *ptx_errors(struct cursor ptx, const struct device *device)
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
