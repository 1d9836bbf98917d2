/* A rescue must never give a wrong result, so its kernels are watched whenever they are used. */
#include "report/rescue_text.h"
#include "shim/deliver/deliver.h"
#include "shim/jit/rescue.h"
#include "shim/loader/call_stack.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/process/locks.h"

/* Returns why the kernel was lost in this result, or NULL if it was not. */
static const struct loss_reason *loss_of(const struct rescue_result *result, const char *name)
{
    const struct kernel_result *kernel =
        result && result->plan.method ? rescue_result_kernel(result, name) : NULL;
    return kernel && kernel->reason.kind ? &kernel->reason : NULL;
}

static bool is_lost_on_any_gpu(const void *kernel)
{
    STATE_LOCKED;
    const struct device_symbol *symbol = registry_symbol(kernel);
    const struct rescue *rescue = symbol ? symbol->module->jit.rescue : NULL;
    for (size_t i = 0; rescue && i < rescue->result_count; i++) {
        if (loss_of(&rescue->results[i], symbol->name))
            return true;
    }
    return false;
}

/*
 * Programs check a launch with cudaGetLastError, and only the runtime can set that. So it is asked
 * about a kernel that does not exist. Returns the error, or 0 if there was none.
 */
static int provoke_error(const struct call *call)
{
    if (!entry_is_runtime(call->entry))
        return ERROR_NO_IMAGE;
    int (*ask)(const void *, int) = symbol_beside(call->real, "cudaFuncSetCacheConfig");
    unsigned outer = thread.outer;
    thread.outer = call->entry + 1;
    int code = ask ? ask(NULL, 0) : 0;
    thread.outer = outer;
    thread.last_code = code;
    return code;
}

static int refuse_launch(const struct call *call, const void *kernel, const struct gpus *gpus)
{
    SLOW_LOCKED;
    const struct device_symbol *symbol = registry_symbol(kernel);
    /* With no current GPU, any of them may be meant. */
    for (size_t i = 0; symbol && i < gpus->count; i++) {
        const struct device *device = gpus->current ? gpus->current : &gpus->all[i];
        const struct loss_reason *loss =
            loss_of(rescue_for_device(symbol->module->jit.rescue, device), symbol->name);
        struct capture *capture = loss ? module_capture(symbol->module) : NULL;
        if (!capture)
            continue;
        AUTO(text) note = {0};
        describe_stopped_launch(&note, entry_name(thread.outer ? thread.outer - 1 : call->entry),
                                loss);
        struct diagnosis d = {
            .device = device,
            .devices = gpus->all,
            .device_count = gpus->count,
            .kernel = symbol->name,
            .file = capture->file,
            .in_memory = capture->origin == CAPTURE_MEMORY,
            .kernel_is_lost = true,
            .rescue_note = text_string(&note),
        };
        diagnosis_conclude(&d, &capture->unit);
        int code = provoke_error(call);
        deliver_refused_launch(&d, code);
        return code ? code : ERROR_NO_IMAGE;
    }
    return 0;
}

int jit_before_launch(const struct call *call, const void *kernel)
{
    if (!rescues_need_guarding())
        return 0;
    static_rescue_identify(call, kernel);
    if (!is_lost_on_any_gpu(kernel))
        return 0;
    PRESERVE_CALLER_STATE;
    call_stack_prepare();
    AUTO(gpus) gpus;
    gpus_init(call, &gpus);
    int code = refuse_launch(call, kernel, &gpus);
    deliver_abort_if_unchecked(call);
    return code;
}

static struct rescue *find_rescue(const struct call *call, const void *kernel)
{
    struct object caller;
    object_at(call->caller, &caller);
    STATE_LOCKED;
    const struct device_symbol *symbol = registry_symbol(kernel);
    /* A static runtime asks only about its own file, and that has one virtual architecture. */
    const struct module *module = symbol ? symbol->module : static_rescue_module(&caller, NULL);
    return module ? rescue_retain(module->jit.rescue) : NULL;
}

int jit_restore_ptx_version(const struct call *call, const void *kernel, int device,
                            int *ptx_version)
{
    if (!ptx_version || !rescues_need_guarding())
        return 0;
    PRESERVE_CALLER_STATE;
    struct rescue *rescue = find_rescue(call, kernel);
    if (!rescue)
        return registry_has_gaps() && !registry_symbol(kernel) ? ERROR_OUT_OF_MEMORY : 0;
    AUTO(gpus) gpus;
    gpus_init(call, &gpus);
    const struct rescue_result *result =
        rescue_for_device(rescue, (size_t)device < gpus.count ? &gpus.all[device] : gpus.current);
    if (result && result->plan.method == RESCUE_RETARGET)
        *ptx_version = (int)result->from.arch.number;
    int code = gpus.count ? 0 : ERROR_OUT_OF_MEMORY;
    rescue_release(rescue);
    return code;
}
