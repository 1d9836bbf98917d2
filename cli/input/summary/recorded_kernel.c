#include "cli/input/summary/recorded_kernel.h"

#include "base/json.h"
#include "cli/common/alloc.h"
#include "cli/common/json_members.h"
#include "cli/devices/device_list.h"

static const struct {
    const char *prefix;
    enum image_kind kind;
} kinds[] = {
    {"sm_", IMAGE_CUBIN}, {"compute_", IMAGE_PTX}, {"lto_", IMAGE_LTO}, {"tileir_", IMAGE_TILE}};

struct image image_of_label(const char *target)
{
    struct image image = {.kind = IMAGE_UNKNOWN};
    if (target && strcmp(target, "tileir") == 0)
        image.kind = IMAGE_TILE;
    for (size_t i = 0; target && i < sizeof kinds / sizeof *kinds; i++) {
        struct cursor c = cursor_of_string(target);
        if (cursor_accept(&c, kinds[i].prefix) && arch_read(c, &image.arch))
            image.kind = kinds[i].kind;
    }
    return image;
}

static struct image image_of_json(const json_t *object)
{
    struct image image = image_of_label(json_string_of(object, "target"));
    image.packing = json_flag_of(object, "zstd") ? PACKING_ZSTD : PACKING_NONE;
    image.is_member = json_flag_of(object, "concatenated");
    image.isa = version_of_string(json_string_of(object, "isa"));
    image.toolkit = version_of_string(json_string_of(object, "toolkit"));
    image.damage = json_string_of(object, "damage");
    return image;
}

void unit_read_images(const json_t *object, struct unit *ret)
{
    const json_t *images = json_object_get(object, "images");
    for (size_t i = 0; i < json_array_size(images); i++)
        APPEND_OR_EXIT(ret->images, ret->image_count, image_of_json(json_array_get(images, i)));
}

void recorded_kernel_init(const json_t *line, struct recorded_kernel *ret)
{
    const char *arch = json_string_in(line, "device", "arch");
    *ret = (struct recorded_kernel){
        .symbol = json_string_in(line, "kernel", "symbol"),
        .file = json_string_of(line, "file"),
        .in_memory = json_flag_of(line, "in_memory"),
        .has_device = arch != NULL,
        .arch = arch ? device_arch_of_text(arch) : 0,
    };
    struct unit *unit = &ret->unit;
    unit_read_images(line, unit);
    const json_t *images = json_object_get(line, "images"), *parts = json_object_get(line, "parts");
    ret->lacks_kernel = or_exit(calloc(unit->image_count + 1, sizeof *ret->lacks_kernel));
    for (size_t i = 0; i < unit->image_count; i++)
        ret->lacks_kernel[i] =
            json_is_false(json_object_get(json_array_get(images, i), "has_kernel"));
    unit->part_count = json_array_size(parts);
    unit->parts = or_exit(calloc(unit->part_count + 1, sizeof *unit->parts));
    for (size_t i = 0; i < unit->part_count; i++)
        unit_read_images(json_array_get(parts, i), &unit->parts[i]);
}

void recorded_kernel_deinit(struct recorded_kernel *kernel)
{
    unit_deinit(&kernel->unit);
    free(kernel->lacks_kernel);
}

void recorded_kernel_identity(struct text *out, const json_t *line)
{
    static const char *const keys[] = {"target", "isa", "toolkit"};
    json_put_string(out, NULL, json_string_in(line, "kernel", "symbol"));
    json_put_string(out, NULL, json_string_of(line, "file"));
    const json_t *images = json_object_get(line, "images");
    for (size_t i = 0; i < json_array_size(images); i++) {
        for (size_t k = 0; k < sizeof keys / sizeof *keys; k++)
            json_put_string(out, NULL, json_string_of(json_array_get(images, i), keys[k]));
    }
    const json_t *parts = json_object_get(line, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        recorded_kernel_identity(out, json_array_get(parts, i));
}
