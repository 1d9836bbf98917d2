#include "shim/intercept/loads.h"

#include "base/io.h"
#include "policy/tables/cuda_errors.h"
#include "probe/machine/ptxas.h"
#include "shim/deliver/deliver.h"
#include "shim/diagnose/failure.h"
#include "shim/jit/rescue.h"
#include "shim/loader/objects.h"
#include "shim/process/settings.h"
#include "shim/process/thread_state.h"
#include "shim/track/registry.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const void *image_of(const struct load *load)
{
    return load->image ? *(const void *const *)load->image : NULL;
}

/* The arrays are the program's, and it may have passed bad ones. */
static uintptr_t option_value(const struct load *load, int wanted)
{
    for (unsigned i = 0; i < load->option_count; i++) {
        int option;
        uintptr_t value;
        if (!memory_peek(load->options + i, sizeof option, &option))
            break;
        if (option == wanted && memory_peek(load->option_values + i, sizeof value, &value))
            return value;
    }
    return 0;
}

/* Variants such as sm_90a set bits above the architecture's number. */
static unsigned target_option(const struct load *load)
{
    return option_value(load, JIT_TARGET) & 0xffff;
}

/* The driver replaces the size with what it wrote. The caller frees the result. */
static char *copy_error_log(const struct load *load)
{
    size_t size = (unsigned)option_value(load, JIT_ERROR_LOG_SIZE);
    char *log = size ? calloc(1, size + 1) : NULL;
    if (log && memory_peek((const void *)option_value(load, JIT_ERROR_LOG), size, log) && *log)
        return log;
    free(log);
    return NULL;
}

static bool capture_load(const struct load *load, struct capture *ret)
{
    *ret = (struct capture){0};
    /* Host objects and static libraries are valid input to a link, and are not judged. */
    if (load->link_type && *load->link_type > JIT_INPUT_FATBINARY)
        return false;
    if (load->path)
        return capture_file(*load->path, ret);
    return capture_memory(image_of(load), load->size ? *load->size : 0, load->call.caller, ret);
}

/* A link fails as a whole if one input does not fit, just as a relink does. */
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

static void swap_in(struct load *load, const struct capture *capture)
{
    const struct rescue *rescue = load->rescue;
    if (load->path) {
        load->swap.fd = memory_file(cursor_over(rescue->wrapper.container, rescue->size));
        if (load->swap.fd < 0)
            return;
        snprintf(load->swap.path, sizeof load->swap.path, "/proc/self/fd/%d", load->swap.fd);
        load->swap.image_or_path = *load->path;
        *load->path = load->swap.path;
    } else {
        load->swap.image_or_path = image_of(load);
        *(const void **)load->image =
            capture->from_wrapper ? &rescue->wrapper : rescue->wrapper.container;
    }
    if (load->size) {
        load->swap.size = *load->size;
        *load->size = rescue->size;
    }
    if (load->link_type) {
        load->swap.type = *load->link_type;
        *load->link_type = JIT_INPUT_FATBINARY;
    }
    load->swap.active = true;
    patience_begin(&load->patience, load->path ? load->swap.image_or_path : capture->file);
}

static void swap_out(struct load *load)
{
    patience_end(&load->patience);
    if (load->path) {
        close(load->swap.fd);
        *load->path = load->swap.image_or_path;
    } else {
        *(const void **)load->image = load->swap.image_or_path;
    }
    if (load->size)
        *load->size = load->swap.size;
    if (load->link_type)
        *load->link_type = load->swap.type;
    load->swap.active = false;
}

/* A runtime passes its loads on to the driver, and they are rescued there. */
static void try_rescue(struct load *load, bool refused_cubin)
{
    if (settings()->policy != POLICY_JIT || entry_is_runtime(load->call.entry) ||
        target_option(load))
        return;
    struct capture capture;
    struct gpus gpus;
    gpus_init(NULL, &gpus);
    bool one = load->for_context;
    if (capture_load(load, &capture) && (gpus.current || !one)) {
        load->rescue = rescue_create(&(struct rescue_request){
            .capture = &capture,
            .devices = one ? gpus.current : gpus.all,
            .device_count = one ? 1 : gpus.count,
            .for_link = load->link_type != NULL,
            .refused_cubin = refused_cubin,
        });
    }
    if (load->rescue && capture.from_wrapper)
        registry_set_rescue(image_of(load), load->rescue);
    if (load->rescue && load->rescue->wrapper.container)
        swap_in(load, &capture);
    capture_deinit(&capture);
    gpus_deinit(&gpus);
}

/* A runtime loads on demand, so the compiling is due now; made here, the wait can be explained. */
static void compile_now(const struct load *load, const void *library)
{
    int (*get_module)(void **, const void *) = driver_function("cuLibraryGetModule");
    if (get_module && !load->for_context && image_of(load) == &load->rescue->wrapper)
        get_module(&(void *){NULL}, library);
}

static void loaded(const struct load *load, const void *handle, bool rescued)
{
    outcome_forget_failure();
    if (handle && handle == thread.inner_module && registry_module(handle))
        return;
    struct capture capture;
    bool captured = capture_load(load, &capture);
    if (rescued)
        rescue_announce(load->rescue, &capture);
    /* A rescue's duties hold even if the original could not be read again. */
    if (handle && (captured || rescued)) {
        if (captured)
            capture_keep(&capture);
        else
            capture_deinit(&capture);
        registry_add_module(handle, image_of(load), NULL, captured ? &capture : NULL);
        registry_set_rescue(handle, load->rescue);
        thread.inner_module = handle;
        return;
    }
    if (captured && !rescued)
        add_link_input(load->link, &capture);
    registry_remove_module(handle);
    capture_deinit(&capture);
}

static void refused(const struct load *load, int code)
{
    struct capture capture;
    bool captured = capture_load(load, &capture);
    if (captured && capture.origin == CAPTURE_HOST_FILE)
        thread.inner_image = image_of(load);
    char *log = copy_error_log(load);
    if (captured || load->link_type || !failure_is_about_images(&load->call, code)) {
        failure_handle(&(struct failure){
            .call = load->call,
            .code = code,
            .stage = STAGE_LOAD,
            .capture = captured ? &capture : NULL,
            .module = load->link,
            .any_device = !load->for_context,
            .target = target_option(load),
            .jit_log = log,
            .rescue = load->rescue,
        });
    }
    free(log);
    capture_deinit(&capture);
}

void load_begin(struct load *load)
{
    AS_GUEST;
    thread.inner_module = NULL;
    try_rescue(load, false);
}

bool load_end(struct load *load, int code)
{
    AS_GUEST;
    const void *handle = !code && load->handle ? *(const void *const *)load->handle : NULL;
    bool rescued = load->swap.active;
    if (rescued && handle)
        compile_now(load, handle);
    if (rescued)
        swap_out(load);
    if (!load->rescue && (code == ERROR_INVALID_IMAGE || code == ERROR_INVALID_SOURCE))
        try_rescue(load, true);
    if (load->swap.active)
        return true;
    if (code)
        refused(load, code);
    else
        loaded(load, handle, rescued);
    rescue_release(load->rescue);
    return false;
}

void link_created(const void *link, const struct load *options)
{
    AS_GUEST;
    SLOW_LOCKED;
    struct capture capture = {.file = path_at(options->call.caller)};
    struct module *module = registry_add_module(link, NULL, NULL, &capture);
    if (module) {
        module->link_target = target_option(options);
        module->captured = false;
    }
}
