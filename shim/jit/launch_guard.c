#include "shim/jit/launch_guard.h"

#include "policy/tables/cuda_errors.h"
#include "report/rescue_text.h"
#include "shim/deliver/deliver.h"
#include "shim/jit/rescue.h"
#include "shim/process/thread_state.h"
#include "shim/track/legacy_static_runtime.h"
#include "shim/track/registry.h"

static bool is_lost_anywhere(const void *kernel)
{
    STATE_LOCKED;
    const struct member *member = registry_member(kernel);
    const struct rescue *rescue = member ? member->module->rescue : NULL;
    for (size_t i = 0; rescue && i < rescue->result_count; i++) {
        const struct kernel_result *fate =
            rescue_result_kernel(&rescue->results[i], member->symbol);
        if (rescue->results[i].plan.method && fate && fate->obstacle.loss)
            return true;
    }
    return false;
}

static void refuse_launch(const struct call *call, const void *kernel, const struct gpus *gpus)
{
    SLOW_LOCKED;
    const struct member *member = registry_member(kernel);
    /* With no current GPU, any of them may be meant. */
    for (size_t i = 0; member && i < gpus->count; i++) {
        const struct device *device = gpus->current ? gpus->current : &gpus->all[i];
        const struct rescue_result *result = rescue_result_for(member->module->rescue, device);
        const struct kernel_result *fate =
            result ? rescue_result_kernel(result, member->symbol) : NULL;
        struct capture *capture = module_capture(member->module);
        if (!fate || !fate->obstacle.loss || !result->plan.method || !capture)
            continue;
        struct text note = {0};
        text_printf(&note, "%s was stopped before it reached the GPU: this kernel was not saved\n",
                    entry_name(thread.outer ? thread.outer - 1 : call->entry));
        describe_loss(&note, &fate->obstacle);
        struct diagnosis d = {
            .device = device,
            .devices = gpus->all,
            .device_count = gpus->count,
            .kernel = member->symbol,
            .file = capture->file,
            .in_memory = capture->origin == CAPTURE_MEMORY,
            .rescue_note = text_string(&note),
        };
        diagnosis_conclude(&d, &capture->unit);
        /* Its own image would have worked, and was replaced for the sake of the file. */
        if (d.cause == CAUSE_NONE)
            d.cause = CAUSE_JIT_FAILED;
        outcome_deliver(&d, 1, STAGE_LAUNCH, HOST_UNKNOWN);
        text_deinit(&note);
        return;
    }
}

void guard_launch(const struct call *call, const void *kernel)
{
    if (!rescues_need_guarding())
        return;
    hidden_loader_identify(call, kernel);
    if (!is_lost_anywhere(kernel))
        return;
    AS_GUEST;
    struct gpus gpus;
    gpus_init(call, &gpus);
    refuse_launch(call, kernel, &gpus);
    gpus_deinit(&gpus);
}

static struct rescue *find_rescue(const struct call *call, const void *kernel)
{
    STATE_LOCKED;
    const struct member *member = registry_member(kernel);
    /* A static runtime asks only about its own file, and that has one virtual architecture. */
    const struct module *module = member ? member->module : hidden_loader_module(call, NULL);
    return module ? rescue_retain(module->rescue) : NULL;
}

int guard_ptx_version(const struct call *call, const void *kernel, int device, int *ptx_version)
{
    if (!ptx_version || !rescues_need_guarding())
        return 0;
    AS_GUEST;
    struct rescue *rescue = find_rescue(call, kernel);
    if (!rescue)
        return registry_has_gaps() && !registry_member(kernel) ? ERROR_OUT_OF_MEMORY : 0;
    struct gpus gpus;
    gpus_init(call, &gpus);
    const struct rescue_result *result =
        rescue_result_for(rescue, (size_t)device < gpus.count ? &gpus.all[device] : gpus.current);
    if (result && result->plan.method == RESCUE_RETARGET)
        *ptx_version = (int)result->from.arch.number;
    int code = gpus.count ? 0 : ERROR_OUT_OF_MEMORY;
    gpus_deinit(&gpus);
    rescue_release(rescue);
    return code;
}
