#include "policy/cli/replay.h"

#include "base/cli/alloc.h"
#include "base/files.h"
#include "probe/cli/device_list.h"

/* Libraries that pick their kernels by GPU, so that a job launches others elsewhere. */
static const char choosers[][16] = {
    "libcublas", "libcudnn", "libcufft", "libcusolver", "libnvinfer", "libcusparse", "libcutensor",
};

static const struct {
    char prefix[12];
    enum image_kind kind;
} kinds[] = {{"sm_", IMAGE_CUBIN}, {"compute_", IMAGE_PTX}, {"lto_", IMAGE_LTO}};

static unsigned version_at(const json_t *image, const char *key)
{
    const char *text = report_string(image, key, NULL);
    struct cursor c = cursor_over(text, text ? strlen(text) : 0);
    unsigned major = cursor_decimal(&c);
    unsigned minor = cursor_accept(&c, ".") ? cursor_decimal(&c) : 0;
    return c.failed ? 0 : VERSION(major, minor);
}

static struct image read_image(const json_t *object)
{
    struct image image = {
        .kind = IMAGE_UNKNOWN,
        .packing = json_is_true(json_object_get(object, "zstd")) ? PACKING_ZSTD : PACKING_NONE,
        .isa = version_at(object, "isa"),
        .toolkit = version_at(object, "toolkit"),
        .damage = report_string(object, "damage", NULL),
    };
    const char *target = report_string(object, "target", NULL);
    for (size_t i = 0; target && i < sizeof kinds / sizeof *kinds; i++) {
        struct cursor c = cursor_over(target, strlen(target));
        if (!cursor_accept(&c, kinds[i].prefix))
            continue;
        image.arch.number = cursor_decimal(&c);
        if (cursor_accept(&c, "a") || cursor_accept(&c, "f"))
            image.arch.suffix = target[c.pos - 1];
        if (!c.failed && !cursor_left(&c))
            image.kind = kinds[i].kind;
    }
    return image;
}

static void read_images(const json_t *holder, struct unit *ret)
{
    const json_t *images = json_object_get(holder, "images");
    ret->image_count = json_array_size(images);
    ret->images = or_exit(calloc(ret->image_count + 1, sizeof *ret->images));
    for (size_t i = 0; i < ret->image_count; i++)
        ret->images[i] = read_image(json_array_get(images, i));
}

static void read_unit(const json_t *line, struct unit *ret)
{
    read_images(line, ret);
    const json_t *parts = json_object_get(line, "parts");
    ret->part_count = json_array_size(parts);
    ret->parts = or_exit(calloc(ret->part_count + 1, sizeof *ret->parts));
    for (size_t i = 0; i < ret->part_count; i++)
        read_images(json_array_get(parts, i), &ret->parts[i]);
}

static const char *doubt_of_misfit(const json_t *line, const struct replay *replay)
{
    const struct diagnosis *d = &replay->diagnosis;
    const char *recorded_on = report_string(line, "device", "arch");
    if (!cause_is_arch(d->cause) && d->cause != CAUSE_KERNEL_MISSING)
        return NULL;
    if (d->in_memory && d->unit->image_count == 1 &&
        (!recorded_on || d->unit->images[0].arch.number == device_arch_of_text(recorded_on)))
        return "this code seems to be compiled at run time for the GPU at hand";
    for (size_t i = 0; d->file && i < sizeof choosers / sizeof *choosers; i++) {
        if (string_starts(path_name(d->file), choosers[i]))
            return "this library picks its kernels by GPU; kimg check judges it as a whole";
    }
    return NULL;
}

void replay_init(const json_t *line, const struct device *device, struct replay *ret)
{
    *ret = (struct replay){0};
    read_unit(line, &ret->unit);
    struct unit_fit fit_result = fit_unit(&ret->unit, device);
    ret->diagnosis = (struct diagnosis){
        .device = device,
        .kernel = report_string(line, "kernel", "symbol"),
        .file = report_string(line, "file", NULL),
        .in_memory = json_is_true(json_object_get(line, "in_memory")),
        .cause = fit_result.cause,
        .certain = fit_result.certain,
        .unit = fit_result.unit,
        .image = fit_result.image,
        .linked = ret->unit.part_count > 0,
    };
    if (fit_result.cause == CAUSE_NONE && fit_result.image && fit_result.unit == &ret->unit) {
        size_t picked = (size_t)(fit_result.image - ret->unit.images);
        const json_t *image = json_array_get(json_object_get(line, "images"), picked);
        if (json_is_false(json_object_get(image, "has_kernel")))
            ret->diagnosis.cause = CAUSE_KERNEL_MISSING;
    }
    if (ret->diagnosis.cause != CAUSE_NONE)
        ret->doubt = doubt_of_misfit(line, ret);
    else if (!fit_result.certain)
        ret->doubt = "no sure rule says whether these images load on this GPU";
}

void replay_deinit(struct replay *replay)
{
    unit_deinit(&replay->unit);
}
