/*
 * Rescues for a static runtime from before CUDA 12. Its loads and look-ups are not seen, so the
 * units' wrappers are changed in place, and kernels are identified by asking the driver for names.
 */
#include "shim/jit/rescue.h"

#include "probe/binary/elf.h"
#include "report/rescue_text.h"
#include "shim/loader/objects.h"
#include "shim/process/locks.h"

const struct module *static_rescue_module(const struct object *caller, const char *name)
{
    for (const struct module *module = NULL; (module = registry_next_module(module));) {
        const struct rescue *rescue = module->jit.rescue;
        /*
         * Such a unit is listed under the address of its wrapper, which now points to the rescue.
         */
        if (!rescue || !object_holds(caller, module->handle) || !rescue->wrapper.container ||
            ((const struct fatbin_wrapper *)module->handle)->container != rescue->wrapper.container)
            continue;
        for (size_t i = 0; i < rescue->result_count; i++) {
            const struct rescue_result *result = &rescue->results[i];
            if (name ? rescue_result_kernel(result, name) != NULL
                     : result->plan.method == RESCUE_RETARGET)
                return module;
        }
    }
    return NULL;
}

/* This is the driver's cuFuncGetName (CUDA 12.3 on). It is set once such a runtime has started. */
static int (*name_of_function)(const char **, const void *);

static bool is_registered_as(const void *kernel, const char *name)
{
    STATE_LOCKED;
    const struct device_symbol *known = registry_symbol(kernel);
    return known && known->name && strcmp(known->name, name) == 0;
}

void static_rescue_identify(const struct call *call, const void *kernel)
{
    typeof(name_of_function) get_name = __atomic_load_n(&name_of_function, __ATOMIC_ACQUIRE);
    if (!get_name || thread.outer || entry_is_runtime(call->entry) || kernel == KERNEL_UNNAMED)
        return;
    PRESERVE_CALLER_STATE;
    /*
     * The name is asked for every time, because unloads are not seen either, and handles are
     * reused.
     */
    const char *name;
    if (get_name(&name, kernel) != 0)
        return;
    struct object caller;
    if (is_registered_as(kernel, name) || !object_at(call->caller, &caller))
        return;
    STATE_LOCKED;
    const struct module *module = static_rescue_module(&caller, name);
    registry_add_symbol(module ? module->handle : NULL, kernel, name, true);
}

/* Returns whether the unit was rescued. The first refusal goes into `note`. */
static bool rescue_in_place(struct fatbin_wrapper *wrapper, const struct gpus *gpus,
                            struct text *note)
{
    bool rescued = false;
    struct capture capture;
    struct rescue *rescue = NULL;
    if (capture_memory(wrapper, 0, NULL, &capture))
        rescue =
            rescue_create(&(struct rescue_request){&capture, gpus->all, .device_count = gpus->count,
                                                   .launches_unnamed = !name_of_function});
    if (rescue && rescue->wrapper.container) {
        SLOW_LOCKED;
        struct module *module = registry_add_module(wrapper, wrapper, NULL, &capture);
        if (module) {
            rescue_attach(wrapper, rescue);
            *wrapper = rescue->wrapper;
            rescue_announce(rescue, &module->capture);
            rescued = true;
        }
    } else {
        if (rescue && !note->length && unit_has_kernels(&capture.unit) != ANSWER_NO)
            describe_failed_rescue(note, rescue->results, NULL);
        capture_deinit(&capture);
    }
    rescue_release(rescue);
    return rescued;
}

/* nvcc puts the wrappers in a writable section, and the runtime reads them after cuInit. */
bool jit_rescue_static_runtime(const struct call *call, const char *file, const struct gpus *gpus,
                               struct text *note)
{
    struct object object;
    OPENED_FILE(source);
    if (!jit_is_enabled() || !object_at(call->caller, &object) || !source_open(file, &source))
        return false;
    AUTO(elf) elf;
    struct elf_section section = {0};
    bool readable = elf_init(&source, &elf) == READ_OK;
    for (uint32_t i = 0; readable && i < elf.section_count; i++) {
        if (strcmp(elf_section_at(&elf, i).name, ".nvFatBinSegment") == 0)
            section = elf_section_at(&elf, i);
    }
    struct fatbin_wrapper *wrappers = (struct fatbin_wrapper *)(object.base + section.address);
    bool writable = false;
    if (object_file_bytes(&object, wrappers, &writable) < section.size || !writable)
        return false;
    if (gpus->count && gpus->all->driver >= VERSION(12, 3))
        __atomic_store_n(&name_of_function, driver_function("cuFuncGetName"), __ATOMIC_RELEASE);
    bool rescued = false;
    for (size_t i = 0; i < section.size / sizeof *wrappers; i++) {
        if (wrappers[i].magic == FATBIN_WRAPPER_MAGIC)
            rescued |= rescue_in_place(&wrappers[i], gpus, note);
    }
    return rescued;
}
