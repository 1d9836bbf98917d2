#include "report/diagnosis_text.h"

#include "base/files.h"
#include "report/image_text.h"
#include "report/installation_text.h"
#include "report/kernel_name.h"

enum {
    KERNELS_SHOWN = 3,
    KERNELS_TRIED = 32,
    TARGETS_WIDTH = 20,
};

static void add_headline(struct text *out, const struct diagnosis *d, struct text_style style)
{
    text_add(out, "kimgshim: ");
    if (style.colour)
        text_add(out, style.error ? "\033[1;31m" : "\033[1;33m");
    text_printf(out, "%s[%s]", style.error ? "error" : "warning", cause_name(d->cause));
    text_add(out, style.colour ? "\033[0m: " : ": ");
    diagnosis_summary(out, d);
}

static void add_call(struct text *out, const struct diagnosis *d)
{
    text_printf(out, "%s returned %d", d->call, d->code);
    const struct cuda_error *error = error_of_code(d->code, d->from_runtime);
    if (error && *error->runtime_name)
        text_printf(out, " (%s)",
                    d->from_runtime || !*error->driver_name ? error->runtime_name
                                                            : error->driver_name);
}

static void add_device(struct text *out, const struct device *device)
{
    begin_row(out, "device");
    if (device->index >= 0)
        text_printf(out, "GPU %d, ", device->index);
    text_printf_safe(out, "%s%ssm_%u", device->name, *device->name ? ", " : "", device->arch);
    if (device->driver)
        text_printf(out, "; driver for CUDA %s", version_label(device->driver).text);
    if (device->driver && device->driver_branch)
        text_printf(out, " (%u)", device->driver_branch);
    text_add(out, "\n");
}

struct unit_sample {
    struct kernel_rows rows;
    size_t count;
};

static bool add_sample(void *context, const char *symbol, size_t length)
{
    struct unit_sample *sample = context;
    if (sample->count++ >= KERNELS_TRIED || sample->rows.shown == KERNELS_SHOWN)
        return true;
    AUTO(text) copy = {0};
    text_add_bytes(&copy, symbol, length);
    kernel_rows_add(&sample->rows, text_string(&copy));
    return true;
}

static void add_kernels(struct text *out, const struct diagnosis *d)
{
    struct unit_sample sample = {.rows = {out, .label = "kernels"}};
    if (d->kernel) {
        begin_row(out, "kernel");
        kernel_name_brief(out, d->kernel);
        text_add(out, "\n");
    } else if (d->group) {
        for (size_t i = 0; i < d->group->symbol_count && i < d->group->first_kernels; i++)
            add_sample(&sample, d->group->symbols[i], strlen(d->group->symbols[i]));
        sample.count = d->group->first_kernels;
    } else if (d->unit) {
        unit_each_kernel(d->unit, add_sample, &sample);
    }
    kernel_rows_deinit(&sample.rows);
    if (sample.count > sample.rows.shown)
        add_row_printf(out, "", "and %zu more in the same unit\n",
                       sample.count - sample.rows.shown);
}

static void add_file(struct text *out, const struct diagnosis *d)
{
    if (d->in_memory)
        text_printf(out, "%s%s", d->temporary_file ? "a temporary file" : "an image in memory",
                    d->file ? ", loaded by " : "");
    if (d->file)
        text_add_safe(out, d->file);
    if (d->file && d->package) {
        text_add(out, ", from ");
        describe_package(out, d->package);
    }
}

static void add_image_row(struct text *out, bool first, struct text *targets, struct text *reason)
{
    add_row_printf(out, first ? "images" : "", "%-*s  %s\n", TARGETS_WIDTH, text_string(targets),
                   text_string(reason));
    text_clear(targets);
}

/* Adjacent images that fit or fail for the same reason share a row. */
static void add_images(struct text *out, const struct unit *unit, const struct device *device)
{
    AUTO_FREE struct image *images = malloc(unit->image_count * sizeof *images);
    if (!images)
        return;
    memcpy(images, unit->images, unit->image_count * sizeof *images);
    qsort(images, unit->image_count, sizeof *images, image_order);
    AUTO(text) targets = {0}, reason = {0}, next_reason = {0};
    size_t rows = 0;
    for (size_t i = 0; i < unit->image_count; i++) {
        text_clear(&next_reason);
        if (device)
            describe_fit(&next_reason, &images[i], device);
        if (i && strcmp(text_string(&reason), text_string(&next_reason)) != 0)
            add_image_row(out, rows++ == 0, &targets, &reason);
        else if (i && image_order(&images[i - 1], &images[i]) == 0)
            continue;
        text_clear(&reason);
        text_add(&reason, text_string(&next_reason));
        text_printf(&targets, "%s%s%s", targets.length ? " " : "", target_label(&images[i]).text,
                    images[i].kind == IMAGE_PTX ? " (PTX)" : "");
    }
    add_image_row(out, rows == 0, &targets, &reason);
    out->failed |= targets.failed || reason.failed || next_reason.failed;
}

static void add_remedies(struct text *out, const struct diagnosis *d, size_t limit)
{
    AUTO(remedies) remedies;
    remedies_init(d, &remedies);
    for (size_t i = 0; i < remedies.count && i < limit; i++) {
        const struct remedy *remedy = &remedies.items[i];
        if (remedy->guess)
            begin_row(out, i ? "or try" : "try");
        else
            begin_row(out, i ? "or" : "fix");
        text_printf(out, "%s\n", text_string(&remedy->words));
        out->failed |= remedy->words.failed;
    }
}

void diagnosis_first_remedy(struct text *out, const struct diagnosis *d)
{
    add_remedies(out, d, 1);
}

static void add_next_fault(struct text *out, const struct diagnosis *d)
{
    struct diagnosis next;
    struct device device;
    if (!diagnosis_next(d, &next, &device))
        return;
    begin_row(out, "also");
    text_printf(out, "[%s] ", cause_name(next.cause));
    diagnosis_summary(out, &next);
    text_add(out, "\n");
    /* The remedies for an old driver have taken the GPU into account already. */
    if (d->cause != CAUSE_DRIVER_TOO_OLD)
        add_remedies(out, &next, REMEDY_LIMIT);
}

static void add_opening(struct text *out, const struct diagnosis *d, struct text_style style)
{
    add_headline(out, d, style);
    text_add(out, "\n");
    if (d->call) {
        begin_row(out, "call");
        add_call(out, d);
        text_add(out, "\n");
    }
}

void diagnosis_recap(struct text *out, const struct diagnosis *d, struct text_style style)
{
    add_opening(out, d, style);
    if (d->kernel)
        add_kernels(out, d);
    add_log_rows(out, "rescue", "", d->rescue_note);
}

void diagnosis_text(struct text *out, const struct diagnosis *d, struct text_style style)
{
    add_opening(out, d, style);
    if (d->device)
        add_device(out, d->device);
    if (!style.without_kernels)
        add_kernels(out, d);
    if (d->file || d->in_memory) {
        begin_row(out, "file");
        add_file(out, d);
        text_add(out, "\n");
    }
    add_row(out, "inside", d->container_image);
    add_row(out, "from", d->script);
    if (d->caller) {
        begin_row(out, "from");
        kernel_name_brief(out, d->caller);
        text_printf_safe(out, " in %s\n", path_name(d->caller_file));
    }
    if (d->unit && d->unit->image_count)
        add_images(out, d->unit, d->device);
    describe_installation_rows(out, d);
    add_log_rows(out, "driver", "", d->driver_log);
    add_log_rows(out, "compiler", "", d->jit_log);
    add_log_rows(out, "rescue", "", d->rescue_note);
    add_remedies(out, d, REMEDY_LIMIT);
    add_next_fault(out, d);
}

void diagnosis_note(struct text *out, const struct diagnosis *d, struct text_style style)
{
    add_headline(out, d, style);
    text_add(out, "; ");
    add_call(out, d);
    if (d->kernel) {
        text_add(out, " for ");
        kernel_name_brief(out, d->kernel);
    }
    if (d->file || d->in_memory) {
        text_add(out, " in ");
        add_file(out, d);
    }
    text_add(out, " (the program may expect this: it has other code for this GPU)\n");
}

void diagnosis_line(struct text *out, const struct diagnosis *d, struct text_style style)
{
    add_headline(out, d, style);
    if (d->file || d->in_memory) {
        text_add(out, "; file: ");
        add_file(out, d);
    }
    AUTO(remedies) remedies;
    remedies_init(d, &remedies);
    const struct remedy *first = remedies.items;
    if (remedies.count)
        text_printf(out, "; %s: %s", first->guess ? "try" : "fix", text_string(&first->words));
    out->failed |= first->words.failed;
}
