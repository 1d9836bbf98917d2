#include "shim/diagnose/failure.h"

#include "report/rescue_text.h"
#include "shim/deliver/deliver.h"
#include "shim/diagnose/installation.h"
#include "shim/intercept/kernels.h"
#include "shim/jit/compiler.h"
#include "shim/jit/rescue.h"
#include "shim/loader/objects.h"
#include "shim/process/output.h"
#include "shim/process/settings.h"
#include "shim/process/thread_state.h"
#include "shim/track/cuda.h"
#include "shim/track/host_file.h"
#include "shim/track/legacy_static_runtime.h"
#include "shim/track/registry.h"

#include <stdio.h>
#include <stdlib.h>

static const struct cuda_error *error_of(const struct call *call, int code)
{
    return error_of_code(code, entry_is_runtime(call->entry));
}

bool failure_is_about_images(const struct call *call, int code)
{
    const struct cuda_error *error = error_of(call, code);
    return error && error->class != ERROR_OF_INSTALLATION;
}

struct suspect {
    struct module *module;
    unsigned rank;
    bool certain;
};

/*
 * Healthy libraries hold units for other GPUs, so such a unit is only a guess. A file in which
 * nothing fits, or a unit that is broken on this very GPU, is evidence.
 */
static void consider(struct module *module, const struct object *runtime,
                     const struct device *device, bool inspect, struct suspect *best)
{
    struct capture *capture = module->runtime ? module_capture(module) : NULL;
    if (!capture)
        return;
    enum cause cause = inspect ? fit_unit_inspecting(&capture->unit, device).cause
                               : fit_unit(&capture->unit, device).cause;
    if (cause == CAUSE_NONE)
        return;
    bool certain = !cause_is_arch(cause) || capture->origin != CAPTURE_HOST_FILE ||
                   host_file_fit(capture->file, device, false) == HOST_NOTHING_FITS;
    unsigned rank = 1U + object_holds(runtime, module->runtime) + 2U * certain;
    if (rank > best->rank && unit_has_kernels(&capture->unit) != ANSWER_NO)
        *best = (struct suspect){module, rank, certain};
}

/* For a call that names no code: the registered unit that best explains its failure. */
static struct suspect find_suspect(const struct failure *failure, const struct device *device)
{
    struct object runtime;
    object_at(failure->call.real, &runtime);
    struct suspect best = {0};
    struct module *module = NULL;
    while (thread.inner_image && (module = registry_next_module(module))) {
        if (module->image == thread.inner_image && module_capture(module))
            return (struct suspect){module, 1, true};
    }
    for (int inspect = 0; device && inspect < 2 && !best.certain; inspect++) {
        while ((module = registry_next_module(module)))
            consider(module, &runtime, device, inspect, &best);
    }
    return best;
}

static const struct device *choose_device(const struct failure *failure, const struct gpus *gpus,
                                          struct capture *capture)
{
    if ((size_t)failure->device_plus_one - 1 < gpus->count)
        return &gpus->all[failure->device_plus_one - 1];
    if (gpus->current && (!failure->any_device || !capture ||
                          fit_unit_inspecting(&capture->unit, gpus->current).cause != CAUSE_NONE))
        return gpus->current;
    for (size_t i = 0; capture && i < gpus->count; i++) {
        if (fit_unit_inspecting(&capture->unit, &gpus->all[i]).cause != CAUSE_NONE)
            return &gpus->all[i];
    }
    return gpus->current || !gpus->count ? gpus->current : &gpus->all[0];
}

static enum host_fit judge_host(const struct capture *capture, const struct diagnosis *d,
                                bool everywhere)
{
    if (d->cause == CAUSE_KERNEL_MISSING)
        return HOST_FITS;
    /* One line would leave out the logs, and for these causes the logs are all there is to go on.
     */
    bool needs_logs = d->cause == CAUSE_UNEXPLAINED || d->cause == CAUSE_JIT_FAILED ||
                      d->cause == CAUSE_JIT_MISSING;
    if (!capture || capture->origin == CAPTURE_FILE || needs_logs)
        return HOST_UNKNOWN;
    bool embedded = capture->origin == CAPTURE_HOST_FILE;
    enum host_fit fit = host_file_fit(capture->file, d->device, embedded && everywhere);
    /* Code that makes one image at run time can make another. */
    return !embedded && fit == HOST_NOTHING_FITS ? HOST_UNKNOWN : fit;
}

static void deliver(const struct failure *failure, const struct capture *capture,
                    struct diagnosis *d)
{
    enum stage stage = failure->stage;
    if (stage == STAGE_LOAD && capture && capture->from_wrapper && driver_loads_lazily())
        stage = STAGE_LAZY_LOAD;
    d->host = judge_host(capture, d, !stage_is_fatal(stage));
    /* nvcc's link step adds a unit with no kernels for its default target, and nobody misses it. */
    if (failure->stage == STAGE_LOAD && capture && capture->from_wrapper &&
        (failure_is_fatal(stage, d->host) || !outcome_knows(d)) &&
        unit_has_kernels(&capture->unit) == ANSWER_NO)
        return;
    outcome_deliver(d, 1, stage, d->host);
}

static const struct rescue *rescue_of(const struct failure *failure, const struct module *module)
{
    if (failure->rescue || failure->capture || !module)
        return failure->rescue;
    return __atomic_load_n(&module->rescue, __ATOMIC_ACQUIRE);
}

static void add_rescue_note(struct text *note, const struct rescue *rescue, struct diagnosis *d)
{
    const struct rescue_result *result = rescue_result_for(rescue, d->device);
    if (result && result->plan.method) {
        text_add(note, "the driver also refused the ");
        describe_rescue(note, result);
    } else if (result) {
        text_add(note, "not possible: ");
        describe_refusal(note, result, d->kernel);
    } else if (settings()->policy == POLICY_JIT && d->unit && d->device) {
        struct rescue_result planned =
            rescue_result_of_plan(rescue_plan(d->unit, d->device), d->device);
        text_add(note, planned.plan.refusal ? "not possible: " : "");
        describe_refusal(note, &planned, NULL);
    }
    if (note->length)
        d->rescue_note = note->bytes;
}

/* `d` comes with what is known about the call and the machine. */
static void diagnose(const struct failure *failure, const struct gpus *gpus, struct diagnosis d)
{
    SLOW_LOCKED;
    const struct member *member = registry_member(failure->kernel);
    struct module *module = member ? member->module : registry_module(failure->module);
    struct capture *capture = failure->capture;
    if (!capture && module)
        capture = module_capture(module);
    d.kernel = member ? member->symbol : failure->symbol;
    d.device = choose_device(failure, gpus, capture);

    unsigned target = module && module->link_target ? module->link_target : failure->target;
    struct device named;
    if (target && d.device && target != d.device->arch) {
        named = (struct device){.index = -1, .arch = target, .driver = d.device->driver};
        d.device = &named;
    }

    bool certain = true;
    if (!capture && failure->kernel == KERNEL_UNNAMED) {
        struct suspect suspect = find_suspect(failure, d.device);
        certain = suspect.certain;
        if (certain || error_of(&failure->call, d.code)->class == ERROR_OF_IMAGE)
            module = suspect.module;
        capture = module ? module_capture(module) : NULL;
    }
    struct capture unseen = {0};
    if (!capture && !entry_is_runtime(failure->call.entry) && d.device &&
        failure->stage == STAGE_LAUNCH &&
        hidden_loader_misfit(&failure->call, d.device, 1, &unseen))
        capture = &unseen;
    if (capture) {
        d.file = capture->file;
        d.in_memory = capture->origin == CAPTURE_MEMORY;
    }
    diagnosis_conclude(&d, capture ? &capture->unit : NULL);
    d.certain &= certain || !capture || capture == &unseen;
    struct text note = {0};
    add_rescue_note(&note, rescue_of(failure, module), &d);
    char *log = NULL;
    if (d.cause == CAUSE_JIT_FAILED && !d.jit_log && d.image && !outcome_knows(&d))
        d.jit_log = log = compiler_log_of(d.unit, d.image, d.device);
    if (d.cause != CAUSE_NONE)
        deliver(failure, capture, &d);
    free(log);
    text_deinit(&note);
    capture_deinit(&unseen);
}

/* A program that ignored a failed load or look-up goes on to launch a handle that it never got. */
static bool launches_nothing(const struct failure *failure)
{
    bool bad_handle = failure->code == ERROR_INVALID_HANDLE ||
                      failure->code == ERROR_INVALID_DEVICE_FUNCTION ||
                      (failure->code == ERROR_INVALID_VALUE && !failure->kernel);
    return failure->stage == STAGE_LAUNCH && bad_handle && failure->kernel != KERNEL_UNNAMED &&
           !registry_member(failure->kernel);
}

/* Inner calls too, so that a run on hardware shows which driver call failed first. */
static void debug_failure(const struct failure *failure)
{
    AS_GUEST;
    char subject[96];
    snprintf(subject, sizeof subject, "%s %d", entry_name(failure->call.entry), failure->code);
    output_debug("failed", subject);
}

void failure_handle(const struct failure *failure)
{
    if (settings()->debug)
        debug_failure(failure);
    if (thread.outer)
        return;
    AS_GUEST;
    const struct call *call = &failure->call;
    if (launches_nothing(failure)) {
        outcome_escalate(entry_name(call->entry), failure->code);
        return;
    }
    const struct cuda_error *error = error_of(call, failure->code);
    if (!error || (failure->stage == STAGE_LAST_ERROR && failure->code == thread.last_code))
        return;
    thread.last_code = failure->code;
    if (error->class == ERROR_OF_INSTALLATION) {
        installation_call_failed(entry_name(call->entry), failure->code,
                                 entry_is_runtime(call->entry), call->real);
        return;
    }
    char *log = driver_take_log();
    struct gpus gpus;
    gpus_init(call, &gpus);
    diagnose(failure, &gpus,
             (struct diagnosis){
                 .call = entry_name(call->entry),
                 .code = failure->code,
                 .from_runtime = entry_is_runtime(call->entry),
                 .devices = gpus.all,
                 .device_count = gpus.count,
                 .driver_log = log,
                 .jit_log = failure->jit_log,
             });
    /* The questions above may have been logged too. */
    free(driver_take_log());
    gpus_deinit(&gpus);
    free(log);
}
