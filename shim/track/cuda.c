#include "shim/track/cuda.h"

#include "probe/machine/libcuda.h"
#include "shim/deliver/python.h"
#include "shim/jit/legacy_shared_runtime.h"
#include "shim/loader/objects.h"
#include "shim/process/thread_state.h"
#include "shim/track/legacy_static_runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lines that are older than this belong to an earlier call. */
#define LOG_LIFE_MILLISECONDS 250

/* Some libraries define their own cuInit, as a stub that would load and start the real one. */
static bool match_driver(void *context, const struct object *object)
{
    const void **inside = context;
    const char *soname = object_soname(object);
    const char *slash = strrchr(object->name, '/');
    const char *file = slash ? slash + 1 : object->name;
    if (strncmp(soname ? soname : file, "libcuda.so", strlen("libcuda.so")) == 0)
        *inside = object_symbol(object, "cuInit", NULL);
    return !*inside;
}

static const void *find_driver(void)
{
    const void *inside = NULL;
    objects_each(match_driver, &inside);
    return inside;
}

static void *function_in(void *driver, const char *name)
{
    return symbol_beside(driver, name);
}

static struct libcuda loaded_libcuda(void)
{
    return (struct libcuda){function_in, (void *)find_driver()};
}

void *driver_function(const char *name)
{
    return symbol_beside(find_driver(), name);
}

const char *driver_path(void)
{
    return path_at(find_driver());
}

/* A runtime's current device need not have a context yet. */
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

bool driver_loads_lazily(void)
{
    struct libcuda cuda = loaded_libcuda();
    return libcuda_loads_lazily(&cuda);
}

static THREAD_LOCAL struct {
    char lines[480];
    long long time;
} driver_log;

static void receive_log(void *unused, int level, char *message, size_t length)
{
    (void)unused;
    (void)level;
    long long now = monotonic_milliseconds();
    size_t room = sizeof driver_log.lines;
    size_t used = now - driver_log.time > LOG_LIFE_MILLISECONDS ? 0 : strlen(driver_log.lines);
    if (length > room - 2)
        length = room - 2;
    if (used + length + 2 > room)
        used = 0;
    snprintf(driver_log.lines + used, room - used, "%.*s\n", (int)length, message);
    driver_log.time = now;
}

char *driver_take_log(void)
{
    bool fresh = monotonic_milliseconds() - driver_log.time <= LOG_LIFE_MILLISECONDS;
    char *lines = fresh && *driver_log.lines ? strdup(driver_log.lines) : NULL;
    *driver_log.lines = 0;
    return lines;
}

void driver_will_start(const struct call *call)
{
    static void *subscribed;
    AS_GUEST;
    python_note_thread();
    int (*subscribe)(typeof(receive_log) *, void *, void **) =
        symbol_beside(call->real, "cuLogsRegisterCallback");
    void *handle;
    if (subscribe && __atomic_exchange_n(&subscribed, subscribe, __ATOMIC_RELAXED) != subscribe)
        subscribe(receive_log, NULL, &handle);
}

void driver_started(const struct call *call)
{
    AS_GUEST;
    deferrals_decide();
    hidden_loader_check(call);
}

void driver_gave_procedure(const struct call *call, const char *name, void **function,
                           unsigned version)
{
    if (!name || !function || !*function)
        return;
    AS_GUEST;
    hidden_loader_saw_lookup(call->caller, name);
    enum entry entry = entry_of_procedure(name, version, *function);
    if (entry != ENTRY_COUNT)
        *function = entry_wrap(entry, *function);
}
