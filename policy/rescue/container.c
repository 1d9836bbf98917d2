#include "policy/rescue/container.h"

struct container_inputs {
    const struct rescue_results *results;
    const struct unit *original;
    const struct device *devices;
    size_t device_count;
};

const struct rescue_result *rescue_result_for(const struct rescue_results *results,
                                              const struct device *device)
{
    for (size_t i = 0; device && i < results->count; i++) {
        if (results->each[i].arch == device->arch)
            return &results->each[i];
    }
    return NULL;
}

/* Returns what a GPU should run from the new container: its rescue, its own image, or nothing. */
static const struct image *intended_image(const struct container_inputs *in, size_t device)
{
    const struct rescue_result *result = rescue_result_for(in->results, &in->devices[device]);
    if (!result)
        return fit_unit(in->original, &in->devices[device]).image;
    return result->plan.method ? &result->to : NULL;
}

static bool is_same_target(const struct image *a, const struct image *b)
{
    return a && b ? image_order(a, b) == 0 : a == b;
}

/* Reads the container back as the driver will, so that no GPU takes what was made for another. */
static bool serves_every_gpu(const struct text *writer, const struct container_inputs *in)
{
    struct source source = source_of_memory(writer->bytes, writer->length);
    AUTO(unit) built;
    bool right = unit_init(&source, &built) == READ_OK;
    for (size_t i = 0; right && i < in->device_count; i++)
        right = is_same_target(fit_unit(&built, &in->devices[i]).image, intended_image(in, i));
    for (size_t i = 0; right && i < built.image_count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++)
            right &= !is_same_target(&built.images[earlier], &built.images[i]);
    }
    return right;
}

static void add_native_images(struct text *writer, const struct container_inputs *in)
{
    for (size_t i = 0; i < in->original->image_count; i++) {
        bool wanted = false;
        for (size_t device = 0; device < in->device_count; device++)
            wanted |= intended_image(in, device) == &in->original->images[i];
        if (wanted)
            fatbin_add_copy(writer, in->original, &in->original->images[i]);
    }
}

/* Two GPUs may get the very same text, as they do when only the PTX version was lowered. */
static bool is_repeat(const struct rescue_results *results, const struct rescue_result *own)
{
    for (const struct rescue_result *other = results->each; other < own; other++) {
        if (other->plan.method && other->code.data.size == own->code.data.size &&
            memcmp(other->code.data.bytes, own->code.data.bytes, own->code.data.size) == 0)
            return true;
    }
    return false;
}

struct text rescue_container(struct rescue_results *results, const struct unit *original,
                             const struct device *devices, size_t device_count)
{
    struct container_inputs in = {results, original, devices, device_count};
    struct rescue_result *end = results->each + results->count;
    struct text writer = {0};
    for (const struct rescue_result *result = results->each; result < end; result++) {
        if (result->plan.method && !is_repeat(results, result))
            fatbin_add(&writer, &result->to, result->code.data, result->options.data);
    }
    if (writer.length)
        add_native_images(&writer, &in);
    bool usable = writer.length && !writer.failed && serves_every_gpu(&writer, &in);
    for (struct rescue_result *result = results->each; result < end; result++) {
        blob_deinit(&result->code);
        blob_deinit(&result->options);
        if (result->plan.method && !usable)
            result->plan = rescue_refuse(result->plan,
                                         writer.failed ? REFUSAL_UNREADABLE : REFUSAL_MIXED_GPUS);
    }
    if (usable)
        return writer;
    free(writer.bytes);
    return (struct text){0};
}
