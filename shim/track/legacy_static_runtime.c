#include "shim/track/legacy_static_runtime.h"

#include "probe/binary/elf.h"
#include "report/rescue_text.h"
#include "shim/deliver/deliver.h"
#include "shim/intercept/kernels.h"
#include "shim/jit/rescue.h"
#include "shim/loader/objects.h"
#include "shim/process/locks.h"
#include "shim/process/settings.h"
#include "shim/process/thread_state.h"
#include "shim/track/cuda.h"
#include "shim/track/host_file.h"

#include <stdlib.h>
#include <unistd.h>

enum trait {
    TRAIT_RUNTIME = 1, /* wants the driver's private tables, as only NVIDIA's code does */
    TRAIT_MODERN = 2,
    TRAIT_CHECKED = 4,
};

/* Adds traits to a file from object_path, and returns those that it had before. */
static unsigned add_traits(const char *file, unsigned traits)
{
    static struct seen {
        struct seen *next;
        const char *file;
        unsigned traits;
    } * files;
    STATE_LOCKED;
    struct seen *seen = files;
    while (seen && seen->file != file)
        seen = seen->next;
    if (!seen && file && traits && (seen = malloc(sizeof *seen))) {
        *seen = (struct seen){files, file, 0};
        files = seen;
    }
    unsigned before = seen ? seen->traits : 0;
    if (seen)
        seen->traits |= traits;
    return before;
}

void hidden_loader_saw_lookup(const void *caller, const char *name)
{
    bool modern =
        strcmp(name, "cuGetProcAddress_v2") == 0 || strcmp(name, "cuLibraryLoadData") == 0;
    if (modern || strcmp(name, "cuGetExportTable") == 0) {
        AS_GUEST;
        add_traits(path_at(caller), modern ? TRAIT_MODERN : TRAIT_RUNTIME);
    }
}

static bool find_shared_runtime(void *context, const struct import *import)
{
    bool *found = context;
    *found = strcmp(import->name, "__cudaRegisterFatBinary") == 0;
    return !*found;
}

/* The file of the static runtime that makes this call, or NULL. */
static const char *hidden_loader_file(const struct call *call)
{
    struct object object;
    const char *file = object_at(call->caller, &object) ? object_path(&object) : NULL;
    if ((add_traits(file, 0) & (TRAIT_RUNTIME | TRAIT_MODERN)) != TRAIT_RUNTIME)
        return NULL;
    bool shared = object_symbol(&object, "__cudaRegisterFatBinary", NULL) != NULL;
    if (!shared)
        object_each_import(&object, find_shared_runtime, &shared);
    return shared ? NULL : file;
}

bool hidden_loader_misfit(const struct call *call, const struct device *devices, size_t count,
                          struct capture *ret)
{
    const char *file = hidden_loader_file(call);
    return file && count && host_file_misfit(file, devices, count, ret);
}

const struct module *hidden_loader_module(const struct call *call, const char *symbol)
{
    struct object object;
    if (!object_at(call->caller, &object))
        return NULL;
    for (const struct module *module = NULL; (module = registry_next_module(module));) {
        const struct rescue *rescue = module->rescue;
        /* Such a unit is listed under its wrapper's address, which the rescue now lies behind. */
        if (!rescue || !object_holds(&object, module->handle) || !rescue->wrapper.container ||
            ((const struct fatbin_wrapper *)module->handle)->container != rescue->wrapper.container)
            continue;
        for (size_t i = 0; i < rescue->result_count; i++) {
            const struct rescue_result *result = &rescue->results[i];
            if (symbol ? rescue_result_kernel(result, symbol) != NULL
                       : result->plan.method == RESCUE_RETARGET)
                return module;
        }
    }
    return NULL;
}

/* The driver's cuFuncGetName (CUDA 12.3 on), once a file has been swept. */
static int (*name_of_function)(const char **, const void *);

void hidden_loader_identify(const struct call *call, const void *kernel)
{
    typeof(name_of_function) get_name = __atomic_load_n(&name_of_function, __ATOMIC_ACQUIRE);
    if (!get_name || thread.outer || entry_is_runtime(call->entry) || kernel == KERNEL_UNNAMED)
        return;
    AS_GUEST;
    /* Asked every time, because unloads are out of sight too and handles are reused. */
    const char *symbol;
    if (get_name(&symbol, kernel) != 0)
        return;
    STATE_LOCKED;
    const struct member *member = registry_member(kernel);
    if (member && member->symbol && strcmp(member->symbol, symbol) == 0)
        return;
    const struct module *module = hidden_loader_module(call, symbol);
    registry_add_member(module ? module->handle : NULL, kernel, symbol, true);
}

struct sweep {
    const struct gpus *gpus;
    size_t rescued;
    struct text refusal; /* the first */
};

static void rescue_in_place(struct sweep *sweep, struct fatbin_wrapper *wrapper)
{
    struct capture capture;
    struct rescue *rescue = NULL;
    if (capture_memory(wrapper, 0, NULL, &capture))
        rescue = rescue_create(&(struct rescue_request){&capture, sweep->gpus->all,
                                                        .device_count = sweep->gpus->count,
                                                        .launches_unnamed = !name_of_function});
    if (rescue && rescue->wrapper.container) {
        SLOW_LOCKED;
        struct module *module = registry_add_module(wrapper, wrapper, NULL, &capture);
        if (module) {
            registry_set_rescue(wrapper, rescue);
            *wrapper = rescue->wrapper;
            rescue_announce(rescue, &module->capture);
            sweep->rescued++;
        }
    } else {
        if (rescue && !sweep->refusal.length && unit_has_kernels(&capture.unit) != ANSWER_NO) {
            text_add(&sweep->refusal, "not possible: ");
            describe_refusal(&sweep->refusal, rescue->results, NULL);
        }
        capture_deinit(&capture);
    }
    rescue_release(rescue);
}

/* nvcc puts the wrappers in a writable section, and the runtime reads them after cuInit. */
static void sweep_wrappers(const struct call *call, const char *file, struct sweep *sweep)
{
    struct object object;
    struct source source;
    if (!object_at(call->caller, &object) || !source_open(file, &source))
        return;
    struct elf elf;
    struct elf_section section = {0};
    bool readable = elf_init(&source, &elf) == READ_OK;
    for (uint32_t i = 0; readable && i < elf.section_count; i++) {
        if (strcmp(elf_section_at(&elf, i).name, ".nvFatBinSegment") == 0)
            section = elf_section_at(&elf, i);
    }
    elf_deinit(&elf);
    close(source.fd);
    struct fatbin_wrapper *wrappers = (struct fatbin_wrapper *)(object.base + section.address);
    bool writable = false;
    if (object_file_bytes(&object, wrappers, &writable) < section.size || !writable)
        return;
    if (sweep->gpus->count && sweep->gpus->all->driver >= VERSION(12, 3))
        __atomic_store_n(&name_of_function, driver_function("cuFuncGetName"), __ATOMIC_RELEASE);
    for (size_t i = 0; i < section.size / sizeof *wrappers; i++) {
        if (wrappers[i].magic == FATBIN_WRAPPER_MAGIC)
            rescue_in_place(sweep, &wrappers[i]);
    }
}

void hidden_loader_check(const struct call *call)
{
    const char *file = hidden_loader_file(call);
    if (!file || (add_traits(file, TRAIT_CHECKED) & TRAIT_CHECKED))
        return;
    struct gpus gpus;
    gpus_init(call, &gpus);
    struct capture example;
    struct sweep sweep = {.gpus = &gpus};
    if (settings()->policy == POLICY_JIT)
        sweep_wrappers(call, file, &sweep);
    if (!sweep.rescued && hidden_loader_misfit(call, gpus.all, gpus.count, &example)) {
        struct diagnosis diagnosis = {
            .device = &gpus.all[0],
            .devices = gpus.all,
            .device_count = gpus.count,
            .file = file,
            .rescue_note = sweep.refusal.bytes,
        };
        diagnosis_conclude(&diagnosis, &example.unit);
        if (diagnosis.cause != CAUSE_NONE)
            outcome_deliver(&diagnosis, 1, STAGE_LOAD, HOST_NOTHING_FITS);
        capture_deinit(&example);
    }
    text_deinit(&sweep.refusal);
    gpus_deinit(&gpus);
}
