#include "shim/jit/legacy_shared_runtime.h"

#include "base/array.h"
#include "shim/api/cuda_types.h"
#include "shim/jit/compile_notice.h"
#include "shim/jit/rescue.h"
#include "shim/loader/objects.h"
#include "shim/process/settings.h"
#include "shim/process/thread_state.h"
#include "shim/track/registry.h"

#include <unistd.h>
#include <utlist.h>

#define FIRST_VISIBLE_RUNTIME 12
#define POLL_MICROSECONDS 1000

enum state {
    UNDECIDED,
    DECIDING,
    WAITING, /* for its first use */
    COMPLETING,
    SETTLED,
};

/* The thread that has set DECIDING or COMPLETING works on it with no lock held. */
struct deferral {
    struct deferral *prev, *next;
    enum state state;
    pid_t worker;
    struct fatbin_wrapper copy;
    const void *original;
    void **(*register_unit)(const void *wrapper);
    void **handle, **real_handle; /* the program's, and the runtime's */
    struct registered_member *members;
    size_t member_count;
    bool eager; /* it has members that cannot be registered again */
    struct rescue *placeholder, *rescue;
};

static struct deferral *deferrals; /* the undecided ones first */
static bool cuda_started;
static unsigned unsettled;

static void set_state(struct deferral *deferral, enum state state)
{
    STATE_LOCKED;
    if ((state == SETTLED) != (deferral->state == SETTLED))
        __atomic_add_fetch(&unsettled, state == SETTLED ? -1U : 1U, __ATOMIC_RELEASE);
    deferral->state = state;
    deferral->worker = getpid();
}

static bool is_busy(const struct deferral *deferral)
{
    return (deferral->state == DECIDING || deferral->state == COMPLETING) &&
           deferral->worker == getpid();
}

static struct deferral *find_deferral(void **unit)
{
    STATE_LOCKED;
    const struct module *module = registry_module(unit);
    return module ? module->deferral : NULL;
}

/* Points the copy at a rescue or a placeholder, or back at the original if there is none. */
static void substitute(struct deferral *deferral, bool placeholder)
{
    struct capture capture;
    struct gpus gpus;
    gpus_init(NULL, &gpus);
    struct rescue *rescue = NULL;
    if (capture_memory(deferral->original, 0, NULL, &capture))
        rescue = rescue_create(
            &(struct rescue_request){&capture, gpus.all, gpus.count, .placeholder = placeholder});
    bool usable = rescue && rescue->wrapper.container;
    deferral->copy = usable ? rescue->wrapper : *(const struct fatbin_wrapper *)deferral->original;
    if (usable && placeholder) {
        deferral->placeholder = rescue;
    } else {
        deferral->rescue = rescue;
        registry_set_rescue(deferral->handle, rescue);
        rescue_announce(rescue, &capture);
    }
    capture_deinit(&capture);
    gpus_deinit(&gpus);
}

static void decide(struct deferral *deferral)
{
    substitute(deferral, !deferral->eager);
    set_state(deferral, deferral->placeholder && !deferral->eager ? WAITING : SETTLED);
}

static bool is_old_runtime(const void *function)
{
    struct object object;
    const char *soname = object_at(function, &object) ? object_soname(&object) : NULL;
    const char *version = soname && strstr(soname, "cudart") ? strstr(soname, ".so.") : NULL;
    return version && strtol(version + strlen(".so."), NULL, 10) < FIRST_VISIBLE_RUNTIME;
}

static void end_registration(const struct deferral *deferral, void **handle)
{
    void (*end)(void **) = symbol_beside(deferral->register_unit, "__cudaRegisterFatBinaryEnd");
    if (end)
        end(handle);
}

static void unregister(const struct deferral *deferral, void **handle)
{
    void (*function)(void **) = symbol_beside(deferral->register_unit, "__cudaUnregisterFatBinary");
    if (function)
        function(handle);
}

/* The program still holds handles that the runtime has freed, and must not get one of them twice.
 */
static void **register_unheld(const struct deferral *deferral)
{
    void **handle = deferral->register_unit(&deferral->copy);
    if (!find_deferral(handle))
        return handle;
    end_registration(deferral, handle);
    void **other = register_unheld(deferral);
    unregister(deferral, handle);
    return other;
}

/* False if another thread has initialised CUDA since `started` was read. */
static bool enlist(struct deferral *deferral, struct module *module, bool started)
{
    STATE_LOCKED;
    if (started != cuda_started)
        return false;
    if (module)
        module->deferral = deferral;
    /* Without a module its uses cannot be recognised. */
    deferral->eager = !module;
    DL_APPEND(deferrals, deferral);
    __atomic_add_fetch(&unsettled, 1, __ATOMIC_RELEASE);
    if (started)
        set_state(deferral, DECIDING);
    return true;
}

/* A running runtime may read the copy at any moment, so it has to be final before it is passed. */
static bool try_registering(struct deferral *deferral)
{
    bool started = __atomic_load_n(&cuda_started, __ATOMIC_ACQUIRE);
    if (started)
        substitute(deferral, true);
    void **handle = register_unheld(deferral);
    deferral->handle = deferral->real_handle = handle;
    struct module *module =
        registry_add_module(handle, deferral->original, deferral->register_unit, NULL);
    if (!enlist(deferral, module, started)) {
        registry_remove_module(handle);
        end_registration(deferral, handle);
        unregister(deferral, handle);
        deferral->handle = NULL;
        return false;
    }
    if (started && !module && deferral->placeholder) {
        decide(deferral);
    } else if (started) {
        registry_set_rescue(handle, deferral->rescue);
        set_state(deferral, deferral->placeholder ? WAITING : SETTLED);
    }
    return true;
}

void **deferral_register(const struct call *call, const void *wrapper)
{
    if (settings()->policy != POLICY_JIT || !is_old_runtime(call->real))
        return NULL;
    struct deferral *deferral = calloc(1, sizeof *deferral);
    if (!deferral || !memory_peek(wrapper, sizeof deferral->copy, &deferral->copy) ||
        deferral->copy.magic != FATBIN_WRAPPER_MAGIC) {
        free(deferral);
        return NULL;
    }
    deferral->original = wrapper;
    deferral->register_unit = call->real;
    while (!try_registering(deferral))
        continue;
    return deferral->handle;
}

void deferral_add_member(void **unit, const struct registered_member *member)
{
    struct deferral *deferral =
        __atomic_load_n(&unsettled, __ATOMIC_ACQUIRE) ? find_deferral(unit) : NULL;
    if (!deferral)
        return;
    {
        STATE_LOCKED;
        struct registered_member *members =
            array_grow(deferral->members, deferral->member_count, sizeof *members);
        if (members) {
            deferral->members = members;
            members[deferral->member_count++] = *member;
        }
        deferral->eager |= !members || member->kind == MEMBER_OTHER;
        if (!deferral->eager || deferral->state != WAITING)
            return;
        set_state(deferral, DECIDING);
    }
    decide(deferral);
}

bool deferral_unregister(void **unit)
{
    struct deferral *deferral = find_deferral(unit);
    while (deferral) {
        {
            STATE_LOCKED;
            if (!is_busy(deferral)) {
                set_state(deferral, SETTLED);
                DL_DELETE(deferrals, deferral);
                break;
            }
        }
        usleep(POLL_MICROSECONDS);
    }
    if (!deferral)
        return false;
    registry_remove_module(unit);
    unregister(deferral, deferral->real_handle);
    rescue_release(deferral->placeholder);
    rescue_release(deferral->rescue);
    free(deferral->members);
    free(deferral);
    return true;
}

/* Claims the next undecided unit. `*busy_ret` says whether another thread is deciding one. */
static struct deferral *claim_undecided(bool *busy_ret)
{
    STATE_LOCKED;
    __atomic_store_n(&cuda_started, true, __ATOMIC_RELEASE);
    struct deferral *first = deferrals;
    if (first && first->state == UNDECIDED) {
        set_state(first, DECIDING);
        DL_DELETE(deferrals, first);
        DL_APPEND(deferrals, first);
        return first;
    }
    *busy_ret = false;
    for (const struct deferral *deferral = first; deferral; deferral = deferral->next)
        *busy_ret |= deferral->state == DECIDING && is_busy(deferral);
    return NULL;
}

void deferrals_decide(void)
{
    for (bool busy = true; busy;) {
        for (struct deferral *deferral; (deferral = claim_undecided(&busy));)
            decide(deferral);
        if (busy)
            usleep(POLL_MICROSECONDS);
    }
}

static void register_again(struct deferral *deferral)
{
    void (*add_kernel)(void **, const void *, const char *, const char *, int, void *, void *,
                       void *, void *, void *) =
        symbol_beside(deferral->register_unit, "__cudaRegisterFunction");
    void (*add_variable)(void **, const void *, const char *, const char *, int, size_t, int, int) =
        symbol_beside(deferral->register_unit, "__cudaRegisterVar");
    void **handle = deferral->real_handle = deferral->register_unit(&deferral->copy);
    for (size_t i = 0; i < deferral->member_count; i++) {
        const struct registered_member *m = &deferral->members[i];
        if (m->kind == MEMBER_KERNEL)
            add_kernel(handle, m->host, m->name, m->name, m->thread_limit, NULL, NULL, NULL, NULL,
                       NULL);
        else
            add_variable(handle, m->host, m->name, m->name, m->variable.external, m->variable.size,
                         m->variable.constant, m->variable.global);
    }
    end_registration(deferral, handle);
}

static void complete(struct deferral *deferral)
{
    unregister(deferral, deferral->real_handle);
    substitute(deferral, false);
    register_again(deferral);
    /* The runtime loads at its next call. Making that here lets the wait be explained. */
    int (*load)(void *) = symbol_beside(deferral->register_unit, "cudaFree");
    if (load && deferral->rescue && deferral->rescue->wrapper.container) {
        PATIENT(path_at(deferral->original));
        load(NULL);
    }
    set_state(deferral, SETTLED);
}

/* The state that the member's unit was in; a waiting one has been claimed. */
static enum state claim(const void *member, struct deferral **ret)
{
    STATE_LOCKED;
    const struct module *module = registry_module(member);
    *ret = module ? module->deferral : NULL;
    enum state state = *ret ? (*ret)->state : SETTLED;
    if (state == WAITING)
        set_state(*ret, COMPLETING);
    else if (state != UNDECIDED && (!*ret || !is_busy(*ret)))
        return SETTLED;
    return state;
}

void deferral_complete(const void *member)
{
    if (!__atomic_load_n(&unsettled, __ATOMIC_ACQUIRE))
        return;
    AS_GUEST;
    unsigned outer = thread.outer;
    thread.outer = ENTRY___cudaRegisterFatBinary + 1;
    struct deferral *deferral;
    enum state state = claim(member, &deferral);
    if (state == UNDECIDED) {
        /* This is the program's first call, and was about to initialise CUDA itself. */
        int (*start)(int *) = symbol_beside(deferral->register_unit, "cudaGetDeviceCount");
        if (start && start(&(int){0}) == 0)
            deferrals_decide();
        state = claim(member, &deferral);
    }
    for (; state == DECIDING || state == COMPLETING; state = claim(member, &deferral))
        usleep(POLL_MICROSECONDS);
    if (state == WAITING)
        complete(deferral);
    thread.outer = outer;
}
