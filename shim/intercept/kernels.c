#include "shim/intercept/kernels.h"

#include "shim/api/cuda_types.h"
#include "shim/deliver/deliver.h"
#include "shim/jit/launch_guard.h"
#include "shim/jit/legacy_shared_runtime.h"
#include "shim/process/settings.h"
#include "shim/process/thread_state.h"
#include "shim/track/cuda.h"
#include "shim/track/launch_counts.h"
#include "shim/track/registry.h"

bool kernels_unwatched;

static void watch(const struct call *call, const void *kernel, unsigned launches)
{
    const struct settings *values = settings();
    if (values->record && !thread.outer)
        record_request(call, kernel, launches);
    if (values->policy == POLICY_JIT) {
        deferral_complete(kernel);
        if (launches)
            guard_launch(call, kernel);
    } else if (!values->record) {
        __atomic_store_n(&kernels_unwatched, true, __ATOMIC_RELAXED);
    }
}

void kernel_will_launch(const struct call *call, const void *kernel)
{
    watch(call, kernel, 1);
}

void kernel_requested(const struct call *call, const void *kernel)
{
    watch(call, kernel, 0);
}

void kernel_found(const struct call *call, const void *kernel, const void *module,
                  const char *symbol)
{
    AS_GUEST;
    registry_add_member(module, kernel, symbol, true);
    outcome_forget_failure();
    watch(call, kernel, 0);
}

void kernel_aliased(const void *alias, const void *kernel)
{
    AS_GUEST;
    STATE_LOCKED;
    const struct member *member = registry_member(kernel);
    const struct member *known = registry_member(alias);
    /* The runtime got this very handle from the driver, with the module that was really loaded. */
    if (member && known && known->module->image == member->module->image && known->symbol &&
        member->symbol && member->module->runtime && strcmp(known->symbol, member->symbol) == 0)
        return;
    registry_add_member(member ? member->module->handle : NULL, alias,
                        member ? member->symbol : NULL, false);
}

void kernels_enumerated(const void *const *kernels, unsigned count, const void *module,
                        const char *namer)
{
    AS_GUEST;
    int (*get_name)(const char **, const void *) = driver_function(namer);
    /* The array may be longer than the module's list, and what follows that is not a handle. */
    int (*get_count)(unsigned *, const void *) =
        driver_function(strcmp(namer, "cuFuncGetName") == 0 ? "cuModuleGetFunctionCount"
                                                            : "cuLibraryGetKernelCount");
    unsigned total = 0;
    if (!get_name || !get_count || get_count(&total, module) != 0)
        return;
    for (unsigned i = 0; i < count && i < total; i++) {
        const char *symbol;
        if (get_name(&symbol, kernels[i]) == 0)
            registry_add_member(module, kernels[i], symbol, true);
    }
}

static const void *pointer_at(const void *params, size_t offset)
{
    AS_GUEST;
    const void *pointer;
    bool readable = params && memory_peek((const char *)params + offset, sizeof pointer, &pointer);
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
