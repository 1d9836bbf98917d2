#include "shim/jit/rescue.h"

#include "base/json.h"
#include "probe/code/fatbin_writer.h"
#include "report/rescue_text.h"
#include "shim/jit/compile_notice.h"
#include "shim/jit/compiler.h"
#include "shim/process/locks.h"
#include "shim/process/output.h"
#include "shim/process/settings.h"
#include "shim/track/host_file.h"

#include <stdio.h>
#include <stdlib.h>

static bool guarding;

bool rescues_need_guarding(void)
{
    return __atomic_load_n(&guarding, __ATOMIC_ACQUIRE);
}

static struct rescue_plan refusing(struct rescue_plan plan, enum refusal refusal)
{
    return (struct rescue_plan){.refusal = refusal, .cause = plan.cause};
}

static struct rescue_plan plan_for(const struct rescue_request *request,
                                   const struct device *device)
{
    const struct capture *capture = request->capture;
    struct unit *unit = &request->capture->unit;
    const struct image *picked = fit_unit_inspecting(unit, device).image;
    bool refused = request->refused_cubin && picked && picked->kind == IMAGE_CUBIN &&
                   fit_loads(fit_image(picked, device));
    if (refused)
        unit->images[picked - unit->images].damage = "the driver refused it";
    struct rescue_plan plan = rescue_plan(unit, device);
    unsigned allowances = settings()->jit_allowances;
    bool changes = plan.method && plan.changes_virtual_arch;
    if (request->for_link && plan.method == RESCUE_RETARGET)
        return refusing(plan, REFUSAL_LINK_INPUT);
    if (capture->origin != CAPTURE_HOST_FILE || !(changes || (allowances & ALLOW_REPLACE)))
        return plan;
    SLOW_LOCKED;
    if (capture->from_wrapper) {
        const struct arch_counts *counts = host_file_arch_counts(capture->file, device);
        if (counts)
            return rescue_plan_in_file(unit, device, counts, refused, allowances);
        return changes ? refusing(plan, REFUSAL_UNREADABLE) : plan;
    }
    /* A program that loads images itself and has one for this GPU is only trying them in turn. */
    if (plan.method == RESCUE_RETARGET && !(allowances & ALLOW_REPLACE) &&
        host_file_fit(capture->file, device, true) == HOST_FITS)
        return refusing(plan, REFUSAL_NATIVE_BESIDE);
    return plan;
}

static void make_placeholder(struct rescue_result *result)
{
    char *text;
    result->to = (struct image){.kind = IMAGE_PTX, .arch = {result->arch, 0}};
    result->to.isa = result->plan.isa;
    if (result->plan.method == RESCUE_UNPACK ||
        asprintf(&text, ".version %u.%u\n.target sm_%u\n.address_size 64\n",
                 VERSION_MAJOR(result->to.isa), VERSION_MINOR(result->to.isa), result->arch) < 0)
        result->plan.method = RESCUE_NONE;
    else
        result->code = (struct blob){cursor_over(text, strlen(text)), text};
}

static void add_attempt(struct rescue *rescue, const struct rescue_request *request,
                        const struct device *device, struct rescue_plan plan)
{
    struct rescue_result *result = &rescue->results[rescue->result_count++];
    if (request->placeholder || !plan.method) {
        *result = rescue_result_of_plan(plan, device);
        if (plan.method)
            make_placeholder(result);
        return;
    }
    PATIENT(request->capture->file);
    struct compiler compiler = compiler_for(device);
    rescue_compile(&request->capture->unit, device, plan, settings()->jit_allowances, &compiler,
                   result);
    /* CUB puts an empty kernel into every unit and never launches it, so for those a trap will do.
     */
    for (size_t i = 0; request->launches_unnamed && i < result->kernel_count; i++) {
        enum loss_kind loss = result->kernels[i].obstacle.loss;
        if (result->plan.method && loss && loss != LOSS_EMPTY) {
            result->obstacle = result->kernels[i].obstacle;
            result->plan = refusing(result->plan, REFUSAL_UNNAMED_LAUNCHES);
        }
    }
}

const struct rescue_result *rescue_result_for(const struct rescue *rescue,
                                              const struct device *device)
{
    for (size_t i = 0; rescue && device && i < rescue->result_count; i++) {
        if (rescue->results[i].arch == device->arch)
            return &rescue->results[i];
    }
    return NULL;
}

/* What a GPU is to run from the new container: its rescue, its own image, or nothing. */
static const struct image *intended_image(const struct rescue *rescue, const struct unit *original,
                                          const struct device *device)
{
    const struct rescue_result *result = rescue_result_for(rescue, device);
    if (!result)
        return fit_unit(original, device).image;
    return result->plan.method ? &result->to : NULL;
}

static bool is_same_target(const struct image *a, const struct image *b)
{
    if (!a || !b)
        return a == b;
    return a->kind == b->kind && a->arch.number == b->arch.number &&
           a->arch.suffix == b->arch.suffix;
}

/* Reads the container back as the driver will, so that no GPU takes what was made for another. */
static bool serves_every_gpu(const struct rescue *rescue, const struct rescue_request *request,
                             const struct fatbin_writer *writer)
{
    struct source source = source_of_memory(writer->bytes, writer->size);
    struct unit built;
    bool right = unit_init(&source, &built) == READ_OK;
    for (size_t i = 0; right && i < request->device_count; i++) {
        const struct device *device = &request->devices[i];
        right = is_same_target(fit_unit(&built, device).image,
                               intended_image(rescue, &request->capture->unit, device));
    }
    for (size_t i = 0; right && i < built.image_count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++)
            right &= !is_same_target(&built.images[earlier], &built.images[i]);
    }
    unit_deinit(&built);
    return right;
}

static void add_native_images(struct fatbin_writer *writer, const struct rescue *rescue,
                              const struct rescue_request *request)
{
    const struct unit *unit = &request->capture->unit;
    for (size_t i = 0; i < unit->image_count; i++) {
        bool wanted = false;
        for (size_t d = 0; d < request->device_count; d++)
            wanted |= intended_image(rescue, unit, &request->devices[d]) == &unit->images[i];
        if (wanted)
            fatbin_add_copy(writer, unit, &unit->images[i]);
    }
}

/* Two GPUs may be given the very same text, as when only the version was lowered. */
static bool is_repeat(const struct rescue *rescue, size_t index)
{
    const struct rescue_result *own = &rescue->results[index];
    for (const struct rescue_result *other = rescue->results; other < own; other++) {
        if (other->plan.method && other->code.data.size == own->code.data.size &&
            memcmp(other->code.data.bytes, own->code.data.bytes, own->code.data.size) == 0)
            return true;
    }
    return false;
}

static void build_container(struct rescue *rescue, const struct rescue_request *request)
{
    struct fatbin_writer writer = {0};
    for (size_t i = 0; i < rescue->result_count; i++) {
        const struct rescue_result *result = &rescue->results[i];
        if (result->plan.method && !is_repeat(rescue, i))
            fatbin_add(&writer, &result->to, result->code.data, result->options.data);
    }
    if (writer.size)
        add_native_images(&writer, rescue, request);
    bool usable = writer.size && !writer.failed && serves_every_gpu(rescue, request, &writer);
    for (size_t i = 0; i < rescue->result_count; i++) {
        struct rescue_result *result = &rescue->results[i];
        blob_deinit(&result->code);
        blob_deinit(&result->options);
        if (result->plan.method && !usable)
            result->plan =
                refusing(result->plan, writer.failed ? REFUSAL_UNREADABLE : REFUSAL_MIXED_GPUS);
        if (result->plan.method == RESCUE_RETARGET || result->saved_count < result->kernel_count)
            __atomic_store_n(&guarding, true, __ATOMIC_RELEASE);
    }
    if (usable) {
        rescue->wrapper = (struct fatbin_wrapper){FATBIN_WRAPPER_MAGIC, 1, writer.bytes, NULL};
        rescue->size = writer.size;
    } else {
        free(writer.bytes);
    }
}

struct rescue *rescue_create(const struct rescue_request *request)
{
    struct rescue *rescue = NULL;
    for (size_t i = 0; i < request->device_count; i++) {
        const struct device *device = &request->devices[i];
        if (rescue_result_for(rescue, device))
            continue;
        struct rescue_plan plan = plan_for(request, device);
        if (!plan.method && !plan.refusal)
            continue;
        if (!rescue)
            rescue = calloc(1, sizeof *rescue + request->device_count * sizeof *rescue->results);
        if (!rescue)
            return NULL;
        add_attempt(rescue, request, device, plan);
    }
    if (rescue)
        build_container(rescue, request);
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

static bool is_first_time(const char *line)
{
    static struct said {
        struct said *next;
        char line[];
    } * all;
    STATE_LOCKED;
    for (const struct said *said = all; said; said = said->next) {
        if (strcmp(said->line, line) == 0)
            return false;
    }
    struct said *said = malloc(sizeof *said + strlen(line) + 1);
    if (said) {
        said->next = all;
        memcpy(said->line, line, strlen(line) + 1);
        all = said;
    }
    return true;
}

static void announce(const struct rescue_result *result, const struct capture *capture)
{
    struct text words = {0}, line = {0};
    text_add(&words, capture->origin == CAPTURE_MEMORY ? "kimgshim: rescued an image loaded by "
                                                       : "kimgshim: rescued ");
    text_add_safe(&words, capture->file ? capture->file : "the program");
    text_add(&words, ": ");
    describe_rescue(&words, result);
    text_add(&words, "\n");
    if (!is_first_time(text_string(&words)))
        text_clear(&words);
    report_line_begin(&line, "rescue");
    json_put_string(&line, "file", capture->file);
    json_put_bool(&line, "in_memory", capture->origin == CAPTURE_MEMORY);
    json_put_rescue(&line, result);
    report_line_end(&line);
    output_report(&line, &words);
    output_stderr(&words);
    text_deinit(&words);
    text_deinit(&line);
}

void rescue_announce(const struct rescue *rescue, const struct capture *capture)
{
    for (size_t i = 0; rescue && i < rescue->result_count; i++) {
        if (rescue->results[i].plan.method)
            announce(&rescue->results[i], capture);
    }
}
