#include "shim/diagnose/failure.h"

#include "policy/diagnosis/blame.h"
#include "shim/deliver/deliver.h"
#include "shim/diagnose/installation.h"
#include "shim/jit/jit.h"
#include "shim/loader/call_stack.h"
#include "shim/loader/objects.h"
#include "shim/process/locks.h"
#include "shim/process/process.h"
#include "shim/process/safe_read.h"
#include "shim/track/cuda.h"
#include "shim/track/host_file.h"
#include "shim/track/legacy_static_runtime.h"

static const struct cuda_error *error_of(const struct call *call, int code)
{
    return error_of_code(code, entry_is_runtime(call->entry));
}

bool failure_is_about_images(const struct call *call, int code)
{
    const struct cuda_error *error = error_of(call, code);
    return error && error->class != ERROR_OF_INSTALLATION;
}

/*
 * A runtime may go on after an eager load has failed, and ask the driver about a module or a kernel
 * that it never got. The program then sees "invalid resource handle".
 */
static bool is_bad_code_handle(const struct failure *failure)
{
    return failure->code == ERROR_INVALID_HANDLE && failure->stage != STAGE_LAUNCH;
}

/*
 * A static runtime's launch and query both reach the driver as a load and a look-up. This returns
 * the runtime's outermost entry point on the stack, or ENTRY_COUNT if the file has no such symbol.
 */
static enum entry runtime_call_behind(const struct call *call)
{
    struct object runtime;
    AUTO_FREE void **frames = NULL;
    size_t count = object_at(call->caller, &runtime) ? call_stack_read(&frames) : 0;
    enum entry found = ENTRY_COUNT;
    for (size_t i = 0; i < count && object_holds(&runtime, frames[i]); i++) {
        const char *function = frame_function(frames[i]);
        enum entry entry = entry_of_symbol(function);
        /* nvcc's stub does nothing but launch, and stays on the stack if the runtime jumps away. */
        if (strstr(function, "__device_stub_"))
            entry = ENTRY_cudaLaunchKernel;
        if (entry != ENTRY_COUNT && entry_is_runtime(entry))
            found = entry;
    }
    return found;
}

/* Whether a static runtime was given no kernel by its load, and was asked for a launch. */
static bool launches_unloaded_kernel(const struct failure *failure)
{
    if (failure->call.entry != ENTRY_cuKernelGetFunction || failure->code != ERROR_INVALID_HANDLE ||
        registry_symbol(failure->kernel))
        return false;
    enum entry asked = runtime_call_behind(&failure->call);
    return asked != ENTRY_COUNT && entry_launches(asked);
}

/* For a call that names no code, returns the registered unit that best explains its failure. */
static struct module *find_suspect(const struct failure *failure, const struct device *device,
                                   bool *certain_ret)
{
    struct module *module = NULL, *suspect = NULL;
    *certain_ret = true;
    while (thread.inner_image && (module = registry_next_module(module))) {
        if (module->image == thread.inner_image && module_capture(module))
            return module;
    }
    struct object runtime;
    object_at(failure->call.real, &runtime);
    struct suspicion best = {0};
    /* Unpacking every unit is slow, so that is left to a second round. */
    for (int inspect = 0; device && inspect < 2 && !best.certain; inspect++) {
        while ((module = registry_next_module(module))) {
            struct capture *capture = module->runtime ? module_capture(module) : NULL;
            struct host_file host = host_file_of(capture);
            if (capture && blame_consider_unit(&capture->unit, &host, device, inspect,
                                               object_holds(&runtime, module->runtime), &best))
                suspect = module;
        }
    }
    *certain_ret = best.certain;
    return suspect;
}

/* Holds what a diagnosis borrows, apart from the GPUs and the logs. */
struct failure_evidence {
    struct module *module;
    struct capture *capture;  /* NULL if the failing code was never seen */
    struct capture from_disk; /* the unit, if a legacy static runtime kept it from being seen */
    struct device target;     /* the architecture that a load or link asked for */
    struct driver driver;
};

static void gather_device(const struct failure *failure, const struct gpus *gpus,
                          struct failure_evidence *e, struct diagnosis *d)
{
    d->device = blame_device(gpus, failure->device_plus_one - 1, failure->any_device,
                             e->capture ? &e->capture->unit : NULL);
    unsigned target =
        e->module && e->module->link_target ? e->module->link_target : failure->target;
    if (target && d->device && target != d->device->arch) {
        e->target = (struct device){.index = -1, .arch = target, .driver = d->device->driver};
        d->device = &e->target;
    }
}

static void gather_unnamed_unit(const struct failure *failure, struct failure_evidence *e,
                                struct diagnosis *d)
{
    if (failure->kernel == KERNEL_UNNAMED) {
        bool certain;
        struct module *suspect = find_suspect(failure, d->device, &certain);
        if (certain || error_of(&failure->call, d->code)->class == ERROR_OF_IMAGE)
            e->module = suspect;
        e->capture = e->module ? module_capture(e->module) : NULL;
        d->unit_is_guess = e->capture && !certain;
    }
    if (e->capture || d->from_runtime || !d->device || failure->stage != STAGE_LAUNCH)
        return;
    const char *file = launches_unloaded_kernel(failure) ? path_at(failure->call.caller)
                                                         : static_runtime_file(&failure->call);
    if (file && host_file_misfit(file, d->device, 1, &e->from_disk))
        e->capture = &e->from_disk;
}

static void gather(const struct failure *failure, const struct gpus *gpus,
                   struct failure_evidence *e, struct diagnosis *d)
{
    const struct device_symbol *symbol = registry_symbol(failure->kernel);
    d->kernel = symbol ? symbol->name : failure->symbol;
    e->module = symbol ? symbol->module : registry_module(failure->module);
    e->capture = failure->capture || !e->module ? failure->capture : module_capture(e->module);
    gather_device(failure, gpus, e, d);
    if (!e->capture)
        gather_unnamed_unit(failure, e, d);
    if (e->capture) {
        d->file = e->capture->file;
        d->in_memory = e->capture->origin == CAPTURE_MEMORY;
        d->temporary_file = d->in_memory ? e->capture->owned_file : NULL;
    }
    if (diagnosis_needs_driver(d) && driver_init(driver_path(), NULL, &e->driver))
        d->driver = &e->driver;
}

/* Returns what the driver's compiler says about the PTX that it rejected, to free; or NULL. */
static char *read_compiler_log(const struct diagnosis *d)
{
    AUTO(blob) blob = {0};
    AUTO_FREE char *text = NULL;
    if (d->device->index >= 0 && image_unpack(&d->unit->source, d->image, &blob) == READ_OK)
        text = strndup((const char *)blob.data.bytes, blob.data.size);
    return text ? ptx_errors(cursor_of_string(text), d->device) : NULL;
}

/* `asked` is the entry point that the program itself called, or ENTRY_COUNT if that is not known.
 */
static enum stage stage_of(const struct failure *failure, bool by_runtime, enum entry asked)
{
    bool is_load = failure->stage == STAGE_LOAD;
    if (!by_runtime || !(is_load || failure->stage == STAGE_LOOKUP))
        return failure->stage;
    /* Under eager loading, the first call looks up every kernel, whichever it needs. */
    if (!driver_loads_lazily())
        return STAGE_LOAD;
    if (asked != ENTRY_COUNT)
        return entry_launches(asked) ? STAGE_LAUNCH : STAGE_QUERY;
    return is_load ? STAGE_LAZY_LOAD : STAGE_LOOKUP;
}

static bool is_routine(const struct failure *failure, struct capture *capture, enum entry asked,
                       const struct diagnosis *d)
{
    if (!capture || settings()->policy == POLICY_STRICT)
        return false;
    if (!capture->from_wrapper)
        return failure->stage == STAGE_LOOKUP && blame_is_search(d);
    return (asked == ENTRY_cudaFuncGetAttributes || asked == ENTRY_COUNT) &&
           failure->stage != STAGE_LAUNCH && blame_is_routine_probe(d);
}

static void deliver_failure(const struct failure *failure, struct capture *capture,
                            struct diagnosis *d)
{
    bool by_runtime = capture && capture->from_wrapper && !d->from_runtime;
    enum entry asked = by_runtime ? runtime_call_behind(&failure->call) : failure->call.entry;
    enum stage stage = stage_of(failure, by_runtime, asked);
    struct host_file host = host_file_of(capture);
    d->host = blame_host(d, &host, stage);
    if (is_routine(failure, capture, asked, d))
        return;
    /*
     * nvcc's link step adds a unit without kernels for its default target, and its failure to load
     * is harmless. Finding that out unpacks the unit, so a repeated warning skips the test.
     */
    bool matters = response_for(settings()->policy, stage, d->host).fatal || !deliver_has_seen(d);
    if (!(by_runtime && !d->kernel && matters && unit_has_kernels(&capture->unit) == ANSWER_NO))
        deliver(d, 1, stage, d->host);
}

/* `d` comes with what is known about the call and the machine. */
static void diagnose(const struct failure *failure, const struct gpus *gpus, struct diagnosis d)
{
    SLOW_LOCKED;
    struct failure_evidence e = {0};
    gather(failure, gpus, &e, &d);
    diagnosis_conclude(&d, e.capture ? &e.capture->unit : NULL);

    const struct rescue *rescue = failure->rescue;
    if (!rescue && !failure->capture && e.module)
        rescue = __atomic_load_n(&e.module->jit.rescue, __ATOMIC_ACQUIRE);
    AUTO(text) note = {0};
    jit_explain_failure(&note, rescue, &d);
    d.rescue_note = note.length ? note.bytes : NULL;
    bool lacks_log = d.cause == CAUSE_JIT_FAILED && !d.jit_log && d.image && !deliver_has_seen(&d);
    AUTO_FREE char *log = lacks_log ? read_compiler_log(&d) : NULL;
    d.jit_log = log ? log : d.jit_log;
    if (d.cause != CAUSE_NONE)
        deliver_failure(failure, e.capture, &d);
    capture_deinit(&e.from_disk);
    driver_deinit(&e.driver);
}

/* This is what the last failed load or look-up left in the program's variable for its result. */
static THREAD_LOCAL struct unset_handle {
    const void *value;
    bool is_module, is_kernel;
} unset;

static void note_unset_handle(const struct failure *failure)
{
    unset = (struct unset_handle){0};
    if (!failure->result || !safe_read(failure->result, sizeof unset.value, &unset.value) ||
        registry_module(unset.value))
        return;
    unset.is_module =
        failure->stage == STAGE_LOAD || failure->call.entry == ENTRY_cuLibraryGetModule;
    unset.is_kernel = !unset.is_module;
}

/* A program that ignored a failed load or look-up goes on to use a handle that it never got. */
static bool uses_unset_handle(const struct failure *failure)
{
    bool takes_module = failure->stage == STAGE_LOOKUP && !failure->kernel &&
                        failure->call.entry != ENTRY_cuKernelGetFunction;
    const void *handle = takes_module ? failure->module : failure->kernel;
    return (takes_module ? unset.is_module : unset.is_kernel) && failure->stage != STAGE_LOAD &&
           handle == unset.value && error_means_bad_kernel(failure->code, handle);
}

static void diagnose_with_log(const struct failure *failure, const char *log)
{
    call_stack_prepare();
    AUTO(gpus) gpus;
    gpus_init(&failure->call, &gpus);
    diagnose(failure, &gpus,
             (struct diagnosis){
                 .call = entry_name(failure->call.entry),
                 .code = failure->code,
                 .from_runtime = entry_is_runtime(failure->call.entry),
                 .devices = gpus.all,
                 .device_count = gpus.count,
                 .driver_log = log,
                 .jit_log = failure->jit_log,
             });
    /* The shim's own calls may have been logged too, and must not show up in the next diagnosis. */
    free(driver_take_log());
    thread.inner_image = NULL;
}

void failure_handle(const struct failure *failure)
{
    /* A run on hardware shows from these lines which driver call failed first. */
    debug_print("failed", entry_name(failure->call.entry), failure->code);
    bool lacked_code = thread.inner_bad_handle && failure->code == ERROR_INVALID_HANDLE;
    thread.inner_bad_handle = thread.outer && (lacked_code || is_bad_code_handle(failure));
    if (thread.outer)
        return;
    PRESERVE_CALLER_STATE;
    const struct call *call = &failure->call;
    if (failure->stage == STAGE_LAST_ERROR)
        raised_note_check(failure->code);
    if (failure->stage == STAGE_LAST_ERROR && failure->code == thread.last_code)
        return;
    thread.last_code = failure->code;
    raised_forget_code(failure->code);
    AUTO_FREE char *log = driver_take_log();
    const struct cuda_error *error = error_of(call, failure->code);
    if (uses_unset_handle(failure)) {
        if (failure->stage == STAGE_LAUNCH)
            deliver_escalate(entry_name(call->entry), failure->code);
        else if (failure->result)
            note_unset_handle(failure);
    } else if (error && error->class == ERROR_OF_INSTALLATION) {
        installation_call_failed(call, failure->code);
    } else if (error || (lacked_code && registry_symbol(failure->kernel))) {
        deliver_forget_failure();
        note_unset_handle(failure);
        diagnose_with_log(failure, log);
    } else if (launches_unloaded_kernel(failure)) {
        diagnose_with_log(&(struct failure){*call, failure->code, .stage = STAGE_LAUNCH}, NULL);
    }
    deliver_abort_if_unchecked(call);
}

void failure_check_static_runtime(const struct call *call)
{
    const char *file = static_runtime_file(call);
    if (!file || !static_runtime_first_start(file))
        return;
    AUTO(gpus) gpus;
    gpus_init(call, &gpus);
    AUTO(text) note = {0};
    struct capture example;
    if (!jit_rescue_static_runtime(call, file, &gpus, &note) && gpus.count &&
        host_file_misfit(file, gpus.all, gpus.count, &example)) {
        struct diagnosis d = {
            .device = &gpus.all[0],
            .devices = gpus.all,
            .device_count = gpus.count,
            .file = file,
            .rescue_note = note.bytes,
        };
        diagnosis_conclude(&d, &example.unit);
        if (d.cause != CAUSE_NONE)
            deliver(&d, 1, STAGE_LOAD, HOST_NOTHING_FITS);
        capture_deinit(&example);
    }
}
