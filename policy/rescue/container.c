#include "policy/rescue/container.h"

#include "base/array.h"

const struct rescue_result *rescue_for_device(const struct rescue *rescue,
                                              const struct device *device)
{
    for (size_t i = 0; rescue && device && i < rescue->result_count; i++) {
        if (rescue->results[i].arch == device->arch)
            return &rescue->results[i];
    }
    return NULL;
}

/* Returns what a GPU should run from the new container: its rescue, its own image, or nothing. */
static const struct image *intended_image(const struct rescue *rescue, const struct unit *original,
                                          const struct device *device)
{
    const struct rescue_result *result = rescue_for_device(rescue, device);
    if (!result)
        return fit_unit(original, device).image;
    return result->plan.method ? &result->to : NULL;
}

static bool is_same_target(const struct image *a, const struct image *b)
{
    return a && b ? image_order(a, b) == 0 : a == b;
}

/* Reads the container back as the driver will, so that no GPU takes what was made for another. */
static bool serves_every_gpu(const struct text *container, const struct rescue *rescue,
                             const struct unit *original, const struct device *devices,
                             size_t device_count)
{
    struct source source = source_of_memory(container->bytes, container->length);
    AUTO(unit) built;
    bool right = unit_init(&source, &built) == READ_OK;
    for (size_t i = 0; right && i < device_count; i++)
        right = is_same_target(fit_unit(&built, &devices[i]).image,
                               intended_image(rescue, original, &devices[i]));
    for (size_t i = 0; right && i < built.image_count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++)
            right &= !is_same_target(&built.images[earlier], &built.images[i]);
    }
    return right;
}

/* Two GPUs may get the very same text, as they do when only the PTX version was lowered. */
static bool is_repeat(const struct rescue *rescue, const struct rescue_result *own)
{
    for (const struct rescue_result *other = rescue->results; other < own; other++) {
        if (other->plan.method && other->code.data.size == own->code.data.size &&
            memcmp(other->code.data.bytes, own->code.data.bytes, own->code.data.size) == 0)
            return true;
    }
    return false;
}

void rescue_pack(struct rescue *rescue, const struct unit *original, const struct device *devices,
                 size_t device_count)
{
    struct text container = {0};
    EACH_ITEM(const struct rescue_result, result, rescue->results, rescue->result_count) {
        if (result->plan.method && !is_repeat(rescue, result))
            fatbin_add(&container, &result->to, result->code.data, result->options.data);
    }
    for (size_t i = 0; container.length && i < original->image_count; i++) {
        bool wanted = false;
        EACH_ITEM(const struct device, device, devices, device_count)
            wanted |= intended_image(rescue, original, device) == &original->images[i];
        if (wanted)
            fatbin_add_copy(&container, original, &original->images[i]);
    }
    bool usable = container.length && !container.failed &&
                  serves_every_gpu(&container, rescue, original, devices, device_count);
    EACH_ITEM(struct rescue_result, result, rescue->results, rescue->result_count) {
        blob_deinit(&result->code);
        blob_deinit(&result->options);
        if (result->plan.method && !usable)
            result->plan = rescue_refuse(result->plan, container.failed ? REFUSAL_UNREADABLE
                                                                        : REFUSAL_MIXED_GPUS);
    }
    if (!usable)
        text_deinit(&container);
    rescue->wrapper = (struct fatbin_wrapper){FATBIN_WRAPPER_MAGIC, 1, container.bytes, NULL};
    rescue->size = container.length;
}
