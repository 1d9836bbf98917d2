#include "report/kernel_record.h"

#include "report/diagnosis_json.h"
#include "report/image_text.h"
#include "report/kernel_name.h"
#include "report/report_file.h"

static void describe(struct text *out, const struct requested_kernel *kernel)
{
    AUTO(text) name = {0};
    kernel_name(&name, kernel->symbol);
    text_add_safe(out, text_string(&name));
    text_add(out, kernel->in_memory ? "\n      in memory, from " : "\n      in ");
    text_printf_safe(out, "%s:", kernel->file ? kernel->file : "an unknown file");
    for (size_t i = 0; i < kernel->unit->image_count; i++)
        text_printf(out, " %s", target_label(&kernel->unit->images[i]).text);
    text_add(out, "\n");
}

/* Writes all that `kimg report --device` needs to judge the images for another GPU or driver. */
static void put_images(struct text *out, const struct unit *unit, const char *symbol,
                       const struct device *device)
{
    json_open(out, "images", '[');
    for (size_t i = 0; i < unit->image_count; i++) {
        struct image image = unit->images[i];
        enum tristate has_kernel = ANSWER_UNKNOWN;
        if (symbol) {
            image_inspect(&unit->source, &image);
            has_kernel = image_has_kernel(&unit->source, &image, symbol);
        }
        json_open(out, NULL, '{');
        json_put_image(out, &image, device);
        if (has_kernel != ANSWER_UNKNOWN)
            json_put_bool(out, "has_kernel", has_kernel == ANSWER_YES);
        if (image.packing == PACKING_ZSTD)
            json_put_bool(out, "zstd", true);
        if (image.is_member)
            json_put_bool(out, "concatenated", true);
        if (image.damage)
            json_put_string(out, "damage", image.damage);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void put_members(struct text *out, const struct requested_kernel *kernel)
{
    json_put_kernel(out, kernel->symbol);
    json_put_string(out, "file", kernel->file);
    json_put_bool(out, "in_memory", kernel->in_memory);
    json_put_device(out, "device", kernel->device);
    put_images(out, kernel->unit, kernel->symbol, kernel->device);
    json_open(out, "parts", '[');
    for (size_t i = 0; i < kernel->unit->part_count; i++) {
        json_open(out, NULL, '{');
        put_images(out, &kernel->unit->parts[i], NULL, NULL);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void kernel_record_describe(struct text *description, struct text *json_members,
                            const struct requested_kernel *kernel)
{
    describe(description, kernel);
    if (json_members)
        put_members(json_members, kernel);
}

void kernel_record_write(struct text *text, struct text *lines, const char *description,
                         const char *json_members, unsigned long long launches)
{
    text_printf(text, "%s  %llu launch%s of %s",
                text->length ? "" : "kimgshim: requested kernels:\n", launches,
                launches == 1 ? "" : "es", description);
    report_line_begin(lines, "kernel");
    json_put_number(lines, "launches", (long long)launches);
    text_printf(lines, ",%s", json_members);
    json_end_document(lines);
}
