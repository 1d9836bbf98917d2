/*
 * Rescues under a shared runtime from before CUDA 12, which loads every unit at once by a call that
 * the shim does not see. Compiling them all at the start would take too long. So the runtime gets a
 * copy of each unit's wrapper, and the shim changes what the copy points to.
 *
 *   UNDECIDED  -> DECIDING    CUDA has been initialised, so the GPUs are known.
 *   DECIDING   -> SETTLED     The unit needs no rescue, can have none, or was rescued at once.
 *   DECIDING   -> WAITING     It needs a rescue, and the copy points to an empty module for now.
 *   WAITING    -> COMPLETING  One of its kernels or variables is about to be used.
 *   WAITING    -> DECIDING    It got a symbol that cannot be registered twice, so it cannot wait.
 *   COMPLETING -> SETTLED     It has been rescued and registered again.
 *
 * The thread that sets DECIDING or COMPLETING works with no lock held, and other threads poll.
 */
#include "base/array.h"
#include "shim/jit/rescue.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/process/locks.h"
#include "shim/process/safe_read.h"

#include <unistd.h>
#include <utlist.h>

#define FIRST_VISIBLE_RUNTIME 12
#define POLL_MICROSECONDS 1000

enum legacy_state {
    UNDECIDED,
    DECIDING,
    WAITING,
    COMPLETING,
    SETTLED,
};

struct legacy_unit {
    struct legacy_unit *prev, *next;
    enum legacy_state state;
    pid_t worker;
    struct fatbin_wrapper copy;
    const void *original;
    void **(*register_unit)(const void *wrapper);
    void **handle,
        **real_handle; /* the one that the program holds, and the runtime's current one */
    struct registered_symbol *symbols;
    size_t symbol_count;
    bool eager; /* It must be rescued at once, because it cannot be registered again. */
    struct rescue *placeholder, *rescue;
};

static struct legacy_unit *units; /* The undecided ones come first. */
static bool cuda_started;
static unsigned unsettled;

static void set_state(struct legacy_unit *unit, enum legacy_state state)
{
    STATE_LOCKED;
    if ((state == SETTLED) != (unit->state == SETTLED))
        __atomic_add_fetch(&unsettled, state == SETTLED ? -1U : 1U, __ATOMIC_RELEASE);
    unit->state = state;
    unit->worker = getpid();
}

static bool is_busy(const struct legacy_unit *unit)
{
    return (unit->state == DECIDING || unit->state == COMPLETING) && unit->worker == getpid();
}

static struct legacy_unit *find_unit(const void *handle)
{
    STATE_LOCKED;
    const struct module *module = registry_module(handle);
    return module ? module->jit.legacy : NULL;
}

/* Points the copy at a rescue or a placeholder, or back at the original if there is none. */
static void substitute(struct legacy_unit *unit, bool placeholder)
{
    AUTO(capture) capture;
    AUTO(gpus) gpus;
    gpus_init(NULL, &gpus);
    struct rescue *rescue = NULL;
    if (capture_memory(unit->original, 0, NULL, &capture))
        rescue = rescue_create(
            &(struct rescue_request){&capture, gpus.all, gpus.count, .placeholder = placeholder});
    bool usable = rescue && rescue->wrapper.container;
    unit->copy = usable ? rescue->wrapper : *(const struct fatbin_wrapper *)unit->original;
    if (usable && placeholder) {
        unit->placeholder = rescue;
    } else {
        unit->rescue = rescue;
        rescue_attach(unit->handle, rescue);
        rescue_announce(rescue, &capture);
    }
}

static void decide(struct legacy_unit *unit)
{
    substitute(unit, !unit->eager);
    set_state(unit, unit->placeholder && !unit->eager ? WAITING : SETTLED);
}

static bool is_old_runtime(const void *function)
{
    struct object object;
    const char *soname = object_at(function, &object) ? object_soname(&object) : NULL;
    const char *version = soname && strstr(soname, "cudart") ? strstr(soname, ".so.") : NULL;
    return version && strtol(version + strlen(".so."), NULL, 10) < FIRST_VISIBLE_RUNTIME;
}

static void end_registration(const struct legacy_unit *unit, void **handle)
{
    void (*end)(void **) = symbol_beside(unit->register_unit, "__cudaRegisterFatBinaryEnd");
    if (end)
        end(handle);
}

static void unregister(const struct legacy_unit *unit, void **handle)
{
    void (*function)(void **) = symbol_beside(unit->register_unit, "__cudaUnregisterFatBinary");
    if (function)
        function(handle);
}

/*
 * Registering a unit again frees the runtime's handle, but the program keeps it and we use it as a
 * key. If the runtime hands out such an address again, register once more to get a different one,
 * and then release the first.
 */
static void **register_with_fresh_handle(const struct legacy_unit *unit)
{
    void **handle = unit->register_unit(&unit->copy);
    if (!find_unit(handle))
        return handle;
    end_registration(unit, handle);
    void **other = register_with_fresh_handle(unit);
    unregister(unit, handle);
    return other;
}

/* Returns false if another thread has initialised CUDA since `started` was read. */
static bool add_to_list(struct legacy_unit *unit, struct module *module, bool started)
{
    STATE_LOCKED;
    if (started != cuda_started)
        return false;
    if (module)
        module->jit.legacy = unit;
    /* Without a module in the registry, the first use of the unit would go unnoticed. */
    unit->eager = !module;
    DL_APPEND(units, unit);
    __atomic_add_fetch(&unsettled, 1, __ATOMIC_RELEASE);
    if (started)
        set_state(unit, DECIDING);
    return true;
}

/*
 * Once CUDA has started, the runtime may read the copy at any moment, so it is changed beforehand.
 */
static bool try_registering(struct legacy_unit *unit)
{
    bool started = __atomic_load_n(&cuda_started, __ATOMIC_ACQUIRE);
    if (started)
        substitute(unit, true);
    void **handle = register_with_fresh_handle(unit);
    unit->handle = unit->real_handle = handle;
    struct module *module = registry_add_module(handle, unit->original, unit->register_unit, NULL);
    if (!add_to_list(unit, module, started)) {
        registry_remove_module(handle);
        end_registration(unit, handle);
        unregister(unit, handle);
        unit->handle = NULL;
        return false;
    }
    if (started && !module && unit->placeholder) {
        decide(unit);
    } else if (started) {
        rescue_attach(handle, unit->rescue);
        set_state(unit, unit->placeholder ? WAITING : SETTLED);
    }
    return true;
}

void **jit_register_unit(const struct call *call, const void *wrapper)
{
    if (!jit_is_enabled() || !is_old_runtime(call->real))
        return NULL;
    struct legacy_unit *unit = calloc(1, sizeof *unit);
    if (!unit || !safe_read(wrapper, sizeof unit->copy, &unit->copy) ||
        unit->copy.magic != FATBIN_WRAPPER_MAGIC) {
        free(unit);
        return NULL;
    }
    unit->original = wrapper;
    unit->register_unit = call->real;
    while (!try_registering(unit))
        continue;
    return unit->handle;
}

void jit_symbol_registered(void **handle, const struct registered_symbol *symbol)
{
    struct legacy_unit *unit =
        __atomic_load_n(&unsettled, __ATOMIC_ACQUIRE) ? find_unit(handle) : NULL;
    if (!unit)
        return;
    PRESERVE_CALLER_STATE;
    {
        STATE_LOCKED;
        bool kept = APPEND(unit->symbols, unit->symbol_count, *symbol);
        unit->eager |= !kept || symbol->kind == SYMBOL_OTHER;
        if (!unit->eager || unit->state != WAITING)
            return;
        set_state(unit, DECIDING);
    }
    decide(unit);
}

bool jit_unregister_unit(void **handle)
{
    struct legacy_unit *unit = find_unit(handle);
    while (unit) {
        {
            STATE_LOCKED;
            if (!is_busy(unit)) {
                set_state(unit, SETTLED);
                DL_DELETE(units, unit);
                break;
            }
        }
        usleep(POLL_MICROSECONDS);
    }
    if (!unit)
        return false;
    registry_remove_module(handle);
    unregister(unit, unit->real_handle);
    rescue_release(unit->placeholder);
    rescue_release(unit->rescue);
    free(unit->symbols);
    free(unit);
    return true;
}

/* Claims the next undecided unit. `*busy_ret` says whether another thread is deciding one. */
static struct legacy_unit *claim_undecided(bool *busy_ret)
{
    STATE_LOCKED;
    __atomic_store_n(&cuda_started, true, __ATOMIC_RELEASE);
    struct legacy_unit *first = units;
    if (first && first->state == UNDECIDED) {
        set_state(first, DECIDING);
        DL_DELETE(units, first);
        DL_APPEND(units, first);
        return first;
    }
    *busy_ret = false;
    for (const struct legacy_unit *unit = first; unit; unit = unit->next)
        *busy_ret |= unit->state == DECIDING && is_busy(unit);
    return NULL;
}

void jit_driver_started(void)
{
    for (bool busy = true; busy;) {
        for (struct legacy_unit *unit; (unit = claim_undecided(&busy));)
            decide(unit);
        if (busy)
            usleep(POLL_MICROSECONDS);
    }
}

static void register_again(struct legacy_unit *unit)
{
    void (*add_kernel)(void **, const void *, const char *, const char *, int, void *, void *,
                       void *, void *, void *) =
        symbol_beside(unit->register_unit, "__cudaRegisterFunction");
    void (*add_variable)(void **, const void *, const char *, const char *, int, size_t, int, int) =
        symbol_beside(unit->register_unit, "__cudaRegisterVar");
    void **handle = unit->real_handle = unit->register_unit(&unit->copy);
    for (size_t i = 0; i < unit->symbol_count; i++) {
        const struct registered_symbol *m = &unit->symbols[i];
        if (m->kind == SYMBOL_KERNEL)
            add_kernel(handle, m->host, m->name, m->name, m->thread_limit, NULL, NULL, NULL, NULL,
                       NULL);
        else
            add_variable(handle, m->host, m->name, m->name, m->variable.external, m->variable.size,
                         m->variable.constant, m->variable.global);
    }
    end_registration(unit, handle);
}

/*
 * The runtime compiles at its next call, and making one here puts the wait inside the notice. It
 * has to be a query: a stream may be capturing, and a call such as cudaFree would invalidate that.
 */
static void load_by_query(const struct legacy_unit *unit, const struct registered_symbol *symbol)
{
    int (*query)(void *, const void *) =
        symbol_beside(unit->register_unit, symbol->kind == SYMBOL_KERNEL ? "cudaFuncGetAttributes"
                                                                         : "cudaGetSymbolSize");
    size_t answer[64]; /* This is several times the size of either call's result. */
    if (query)
        query(answer, symbol->host);
}

static void complete(struct legacy_unit *unit)
{
    unregister(unit, unit->real_handle);
    substitute(unit, false);
    register_again(unit);
    if (unit->symbol_count && unit->rescue && unit->rescue->wrapper.container) {
        WITH_COMPILE_NOTICE(path_at(unit->original));
        load_by_query(unit, unit->symbols);
    }
    set_state(unit, SETTLED);
}

/*
 * Returns the state that the symbol's unit was in. If that is WAITING, the caller must complete it.
 */
static enum legacy_state claim(const void *handle, struct legacy_unit **ret)
{
    STATE_LOCKED;
    *ret = find_unit(handle);
    enum legacy_state state = *ret ? (*ret)->state : SETTLED;
    if (state == WAITING)
        set_state(*ret, COMPLETING);
    else if (state != UNDECIDED && (!*ret || !is_busy(*ret)))
        return SETTLED;
    return state;
}

void jit_before_kernel_use(const void *handle)
{
    if (!__atomic_load_n(&unsettled, __ATOMIC_ACQUIRE))
        return;
    PRESERVE_CALLER_STATE;
    unsigned outer = thread.outer;
    thread.outer = ENTRY___cudaRegisterFatBinary + 1;
    struct legacy_unit *unit;
    enum legacy_state state = claim(handle, &unit);
    if (state == UNDECIDED) {
        /* This is the program's first call, and was about to initialise CUDA itself. */
        int (*start)(int *) = symbol_beside(unit->register_unit, "cudaGetDeviceCount");
        if (start && start(&(int){0}) == 0)
            jit_driver_started();
        state = claim(handle, &unit);
    }
    for (; state == DECIDING || state == COMPLETING; state = claim(handle, &unit))
        usleep(POLL_MICROSECONDS);
    if (state == WAITING)
        complete(unit);
    thread.outer = outer;
}
