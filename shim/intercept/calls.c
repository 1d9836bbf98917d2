#include "shim/intercept/calls.h"

#include "shim/deliver/deliver.h"
#include "shim/diagnose/failure.h"
#include "shim/jit/jit.h"
#include "shim/process/locks.h"
#include "shim/process/process.h"
#include "shim/process/safe_read.h"
#include "shim/python/python.h"
#include "shim/track/cuda.h"
#include "shim/track/launch_counts.h"

#include <errno.h>

/* A program starts by registering its units and initialising the driver. Nothing is parsed yet. */
void **registration_add_unit(const struct call *call, const void *wrapper)
{
    PRESERVE_CALLER_STATE;
    python_note_thread();
    thread.inner_module = NULL;
    void **handle = jit_register_unit(call, wrapper);
    if (handle) {
        thread.inner_module = handle;
        return handle;
    }
    handle = ((void **(*)(const void *))call->real)(wrapper);
    /* If `real` is a program's own stub, a nested wrapper may have added the module already. */
    if (handle && handle != thread.inner_module)
        registry_add_module(handle, wrapper, call->real, NULL);
    return handle;
}

void registration_remove_unit(const struct call *call, void **unit)
{
    PRESERVE_CALLER_STATE;
    if (jit_unregister_unit(unit))
        return;
    registry_remove_module(unit);
    ((void (*)(void **))call->real)(unit);
}

void registration_add_symbol(void **unit, const struct registered_symbol *symbol)
{
    /* This runs for each kernel, and the registry has no cancellation point to guard. */
    int saved_errno = errno;
    registry_add_symbol(unit, symbol->host, symbol->kind == SYMBOL_KERNEL ? symbol->name : NULL,
                        false);
    errno = saved_errno;
    if (!thread.outer)
        jit_symbol_registered(unit, symbol);
}

void driver_will_start(const struct call *call)
{
    PRESERVE_CALLER_STATE;
    python_note_thread();
    driver_subscribe_to_log(call->real);
}

void driver_started(const struct call *call)
{
    PRESERVE_CALLER_STATE;
    jit_driver_started();
    failure_check_static_runtime(call);
}

/* An input becomes a part of its link, which fails as a whole if one part does not fit. */
static void add_link_input(const void *link, struct capture *input)
{
    SLOW_LOCKED;
    STATE_LOCKED;
    struct module *module = registry_module(link);
    if (!module)
        return;
    unit_drop_bytes(&input->unit);
    if (unit_add_part(&module->capture.unit, &input->unit))
        module->captured = true;
}

static void loaded(const struct load *load, const void *handle)
{
    deliver_forget_failure();
    /* A nested wrapper has seen this load already. */
    if (handle && handle == thread.inner_module && registry_module(handle))
        return;
    struct capture capture;
    bool captured = load_capture(load, &capture);
    /* A replaced image needs a module for its guard, even if the original cannot be read again. */
    if (handle && (captured || load->replaced)) {
        if (captured)
            capture_keep(&capture);
        else
            capture_deinit(&capture);
        registry_add_module(handle, load_image(load), NULL, captured ? &capture : NULL);
        thread.inner_module = handle;
        return;
    }
    if (captured && !load->replaced)
        add_link_input(load->link, &capture);
    registry_remove_module(handle);
    capture_deinit(&capture);
}

static void refused(const struct load *load, int code)
{
    AUTO(capture) capture;
    bool captured = load_capture(load, &capture);
    if (captured && capture.origin == CAPTURE_HOST_FILE && thread.outer)
        thread.inner_image = load_image(load);
    AUTO_FREE char *log = load_error_log(load);
    if (captured || load->link_type || !failure_is_about_images(&load->call, code)) {
        failure_handle(&(struct failure){
            .call = load->call,
            .code = code,
            .stage = STAGE_LOAD,
            .capture = captured ? &capture : NULL,
            .module = load->link,
            .any_device = !load->for_context,
            .target = load_target(load),
            .jit_log = log,
            .rescue = load->rescue,
            .result = load->handle,
        });
    }
}

void load_begin(struct load *load)
{
    PRESERVE_CALLER_STATE;
    thread.inner_module = NULL;
    jit_load_begin(load);
}

bool load_end(struct load *load, int code)
{
    PRESERVE_CALLER_STATE;
    const void *handle = !code && load->handle ? *(const void *const *)load->handle : NULL;
    if (jit_load_retry(load, code, handle))
        return true;
    if (code)
        refused(load, code);
    else
        loaded(load, handle);
    jit_load_end(load, code, handle);
    return false;
}

void link_created(const void *link, const struct load *options)
{
    PRESERVE_CALLER_STATE;
    SLOW_LOCKED;
    struct capture capture = {.file = loader_at(options->call.caller)};
    struct module *module = registry_add_module(link, NULL, NULL, &capture);
    if (module) {
        module->link_target = load_target(options);
        module->captured = false;
    }
}

bool kernels_are_watched(void)
{
    const struct settings *values = settings();
    return values->record || values->policy == POLICY_JIT;
}

int kernel_watch(const struct call *call, const void *kernel, unsigned launches)
{
    if (settings()->record && !thread.outer)
        launch_counts_add(call, kernel, launches);
    jit_before_kernel_use(kernel);
    return launches ? jit_before_launch(call, kernel) : 0;
}

void kernel_found(const struct call *call, const void *kernel, const void *module,
                  const char *symbol)
{
    PRESERVE_CALLER_STATE;
    registry_add_symbol(module, kernel, symbol, true);
    deliver_forget_failure();
    kernel_watch(call, kernel, 0);
}

void kernel_aliased(const void *alias, const void *kernel)
{
    PRESERVE_CALLER_STATE;
    STATE_LOCKED;
    const struct device_symbol *original = registry_symbol(kernel);
    const struct device_symbol *known = registry_symbol(alias);
    /*
     * If the runtime got this handle from the driver, its entry names the module that was loaded.
     */
    if (original && known && known->module->image == original->module->image && known->name &&
        original->name && original->module->runtime && strcmp(known->name, original->name) == 0)
        return;
    registry_add_symbol(original ? original->module->handle : NULL, alias,
                        original ? original->name : NULL, false);
}

void kernels_enumerated(const void *const *kernels, unsigned count, const void *module,
                        const char *name_function)
{
    PRESERVE_CALLER_STATE;
    int (*get_name)(const char **, const void *) = driver_function(name_function);
    /* The array may be longer than the module's list, and what follows that is not a handle. */
    int (*get_count)(unsigned *, const void *) =
        driver_function(strcmp(name_function, "cuFuncGetName") == 0 ? "cuModuleGetFunctionCount"
                                                                    : "cuLibraryGetKernelCount");
    unsigned total = 0;
    if (!get_name || !get_count || get_count(&total, module) != 0)
        return;
    for (unsigned i = 0; i < count && i < total; i++) {
        const char *symbol;
        if (get_name(&symbol, kernels[i]) == 0)
            registry_add_symbol(module, kernels[i], symbol, true);
    }
}

static const void *pointer_at(const void *params, size_t offset)
{
    PRESERVE_CALLER_STATE;
    const void *pointer;
    bool readable = params && safe_read((const char *)params + offset, sizeof pointer, &pointer);
    return readable ? pointer : KERNEL_UNNAMED;
}

const void *kernel_of_params(const void *params)
{
    return pointer_at(params, NODE_FUNCTION_OFFSET);
}

const void *kernel_of_params_v2(const void *params)
{
    const void *function = kernel_of_params(params);
    return function ? function : pointer_at(params, NODE_KERNEL_OFFSET);
}

const void *kernel_of_node(const void *params)
{
    if ((uint32_t)(uintptr_t)pointer_at(params, 0) != NODE_TYPE_KERNEL)
        return KERNEL_UNNAMED;
    return kernel_of_params_v2((const char *)params + NODE_UNION_OFFSET);
}
