#include "shim/jit/rescue.h"

#include "report/report_file.h"
#include "report/rescue_text.h"
#include "shim/process/locks.h"
#include "shim/process/process.h"
#include "shim/process/store.h"
#include "shim/track/host_file.h"

static bool guarding;

bool jit_is_enabled(void)
{
    return settings()->policy == POLICY_JIT;
}

bool rescues_need_guarding(void)
{
    return __atomic_load_n(&guarding, __ATOMIC_ACQUIRE);
}

static const struct arch_counts *remembered_counts(const void *file, const struct device *device)
{
    if (!file)
        return NULL;
    SLOW_LOCKED;
    struct store_key key = {STORED_ARCH_COUNTS, file, device->arch};
    const struct arch_counts *known = store_find(key);
    OPENED_FILE(source);
    if (known || !source_open(file, &source))
        return known;
    /* The counts are too large for a small stack. */
    AUTO_FREE struct arch_counts *counts = malloc(sizeof *counts);
    if (counts && arch_counts_of_file(&source, device, counts))
        known = store_add(key, counts, sizeof *counts);
    return known;
}

static void carry_out(const struct rescue_request *request, const struct device *device,
                      struct rescue_plan plan, struct rescue_result *ret)
{
    if (request->placeholder || !plan.method) {
        *ret = rescue_placeholder(plan, device);
        return;
    }
    WITH_COMPILE_NOTICE(request->capture->file);
    struct compiler compiler = compiler_for(device);
    rescue_compile(&request->capture->unit, device, plan, settings()->jit_allowances, &compiler,
                   ret);
    if (request->launches_unnamed)
        rescue_refuse_losses(ret);
}

struct rescue *rescue_create(const struct rescue_request *request)
{
    struct unit *unit = &request->capture->unit;
    struct plan_request planning = {unit,
                                    host_file_of(request->capture),
                                    remembered_counts,
                                    settings()->jit_allowances,
                                    request->for_link,
                                    request->cubin_refused};
    struct rescue *rescue = NULL;
    for (size_t i = 0; i < request->device_count; i++) {
        const struct device *device = &request->devices[i];
        if (rescue_for_device(rescue, device))
            continue;
        struct rescue_plan plan = rescue_plan_for(&planning, device);
        if (!plan.method && !plan.refusal)
            continue;
        if (!rescue)
            rescue = calloc(1, sizeof *rescue + request->device_count * sizeof *rescue->results);
        if (!rescue)
            return NULL;
        carry_out(request, device, plan, &rescue->results[rescue->result_count++]);
    }
    if (!rescue)
        return NULL;
    rescue_pack(rescue, unit, request->devices, request->device_count);
    for (size_t i = 0; i < rescue->result_count; i++) {
        const struct rescue_result *result = &rescue->results[i];
        if (result->plan.method == RESCUE_RETARGET || result->saved_count < result->kernel_count)
            __atomic_store_n(&guarding, true, __ATOMIC_RELEASE);
    }
    return rescue_retain(rescue);
}

struct rescue *rescue_retain(struct rescue *rescue)
{
    if (rescue)
        __atomic_add_fetch(&rescue->references, 1, __ATOMIC_RELAXED);
    return rescue;
}

void rescue_release(struct rescue *rescue)
{
    if (!rescue || __atomic_sub_fetch(&rescue->references, 1, __ATOMIC_ACQ_REL))
        return;
    for (size_t i = 0; i < rescue->result_count; i++)
        rescue_result_deinit(&rescue->results[i]);
    free((void *)rescue->wrapper.container);
    free(rescue);
}

/* A module keeps its first rescue, because another thread may be reading it. */
static void attach(struct module *module, struct rescue *rescue)
{
    module->jit.release = rescue_release;
    if (!module->jit.rescue)
        __atomic_store_n(&module->jit.rescue, rescue_retain(rescue), __ATOMIC_RELEASE);
}

void rescue_attach(const void *handle_or_image, struct rescue *rescue)
{
    if (!rescue)
        return;
    STATE_LOCKED;
    struct module *module = registry_module(handle_or_image);
    if (module && module->handle == handle_or_image)
        attach(module, rescue);
    for (module = registry_registered_from(handle_or_image); module; module = module->next_of_image)
        attach(module, rescue);
}

void rescue_announce(const struct rescue *rescue, const struct capture *capture)
{
    bool in_memory = capture->origin == CAPTURE_MEMORY;
    for (size_t i = 0; rescue && i < rescue->result_count; i++) {
        const struct rescue_result *result = &rescue->results[i];
        if (!result->plan.method)
            continue;
        AUTO(text) text = {0}, line = {0};
        rescue_announcement_text(&text, result, capture->file, in_memory);
        if (!store_first_time((struct store_key){STORED_RESCUE_LINE, text_string(&text), 0}))
            text_clear(&text);
        if (settings()->report_folder) {
            rescue_announcement_line(&line, result, capture->file, in_memory);
            report_file_append(settings()->report_folder, &line, &text);
        }
        stderr_print(&text);
    }
}

void jit_explain_failure(struct text *note, const struct rescue *rescue, const struct diagnosis *d)
{
    const struct rescue_result *result = rescue_for_device(rescue, d->device);
    if (result) {
        describe_failed_rescue(note, result, d->kernel);
    } else if (jit_is_enabled() && d->unit && d->device) {
        /* No rescue was tried, but the planner may know why none would have worked. */
        struct rescue_result planned = {.plan = rescue_plan(d->unit, d->device)};
        if (planned.plan.refusal)
            describe_failed_rescue(note, &planned, NULL);
    }
}
