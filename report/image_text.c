#include "report/image_text.h"

#include "policy/tables/releases.h"

struct label target_label(const struct image *image)
{
    static const char *const prefixes[] = {[IMAGE_CUBIN] = "sm",
                                           [IMAGE_PTX] = "compute",
                                           [IMAGE_LTO] = "lto",
                                           [IMAGE_TILE] = "tileir",
                                           [IMAGE_UNKNOWN] = "unknown"};
    if (image->kind == IMAGE_TILE && !image->arch.number)
        return (struct label){"tileir"};
    struct label label;
    snprintf(label.text, sizeof label.text, "%s_%u%.1s", prefixes[image->kind], image->arch.number,
             &image->arch.suffix);
    return label;
}

static void add_needs(struct text *out, const struct image *image)
{
    unsigned major = image->arch.number / 10;
    unsigned minor = image->arch.number % 10;
    if (image->kind == IMAGE_PTX && !image->arch.suffix)
        text_printf(out, "needs %u.%u or later", major, minor);
    else if (image->arch.suffix == 'a' || arch_is_tegra(image->arch.number))
        text_printf(out, "needs exactly %u.%u", major, minor);
    else
        text_printf(out, "needs %u.%u or a later %u.x", major, minor, major);
}

static void add_unjudged(struct text *out, const struct image *image)
{
    if (image->kind == IMAGE_TILE)
        text_add(out, "Tile IR, which kimgshim cannot judge; it may fit");
    else if (image->kind == IMAGE_CUBIN)
        text_printf(out, "made by CUDA %s, which is newer than kimgshim's tables; it may fit",
                    version_label(image->toolkit).text);
    else
        text_add(out, "a kind of image that kimgshim does not know; it may fit");
}

void describe_fit(struct text *out, const struct image *image, const struct device *device)
{
    switch (fit_image(image, device)) {
    case FIT_YES:
        text_add(out, image->kind == IMAGE_PTX ? "fits, through JIT compilation" : "fits");
        break;
    case FIT_PROBABLY:
        text_add(out, "probably fits: only recent CUDA releases accept it for this GPU");
        break;
    case FIT_CONCATENATED:
        text_printf(out,
                    "fits, but a driver older than CUDA %s may not read nvcc --concat's output",
                    version_label(FIRST_WITH_CONCATENATION).text);
        break;
    case FIT_NEW_ISA:
        text_printf(out,
                    "probably fits: PTX ISA %s and the driver are newer than kimgshim's tables",
                    version_label(image->isa).text);
        break;
    case FIT_UNKNOWN:
        add_unjudged(out, image);
        break;
    case MISFIT_DAMAGED:
        text_printf(out, "would fit, but %s", image->damage);
        break;
    case MISFIT_ISA:
        text_printf(out, "written in PTX ISA %s, too new for a CUDA %s driver",
                    version_label(image->isa).text, version_label(device->driver).text);
        break;
    case MISFIT_TOOLKIT:
        text_printf(out, "made by CUDA %s, too new for a CUDA %s driver",
                    version_label(image->toolkit).text, version_label(device->driver).text);
        break;
    case MISFIT_ZSTD:
        text_add(out, "compressed with zstd, which needs a driver for CUDA 12.4 or later");
        break;
    case MISFIT_JIT_DISABLED:
        text_printf(out, "would fit, but %s is set", jit_variable(device, CAUSE_JIT_DISABLED));
        break;
    case MISFIT_JIT_FORCED:
        text_printf(out, "would fit, but %s makes the driver ignore it",
                    jit_variable(device, CAUSE_JIT_FORCED));
        break;
    case MISFIT_SUFFIX:
        add_needs(out, image);
        text_printf(out, ", because of its '%c' suffix", image->arch.suffix);
        break;
    case MISFIT_TEGRA:
        text_add(out, "Jetson and other GPUs do not share cubins");
        text_add(out, device->arch / 10 == 8 ? " (uncertain for 8.x before CUDA 13.2)" : "");
        break;
    case MISFIT_ABOVE:
    case MISFIT_BELOW:
        if (image->kind == IMAGE_CUBIN && image->arch.number / 10 != device->arch / 10)
            text_add(out, "built for another GPU generation");
        else
            add_needs(out, image);
        break;
    case MISFIT_LTO:
        text_add(out, "link-time code, which the driver does not load by itself");
        break;
    }
}

/* Returns the next image in order after `previous` that is not for a later GPU, or NULL. */
static const struct image *next_below(const struct unit *unit, const struct device *device,
                                      const struct image *previous)
{
    const struct image *next = NULL;
    for (size_t i = 0; i < unit->image_count; i++) {
        const struct image *image = &unit->images[i];
        if (image_is_loadable(image) && image->arch.number <= device->arch &&
            (!previous || image_order(image, previous) > 0) &&
            (!next || image_order(image, next) < 0))
            next = image;
    }
    return next;
}

void describe_mismatch(struct text *out, const struct unit *unit, const struct device *device)
{
    text_printf(out, "device sm_%u vs image", device->arch);
    for (const struct image *image = NULL; (image = next_below(unit, device, image));)
        text_printf(out, " %s", target_label(image).text);
    unsigned lowest_above = 0;
    for (size_t i = 0; i < unit->image_count; i++) {
        unsigned number = unit->images[i].arch.number;
        if (image_is_loadable(&unit->images[i]) && number > device->arch &&
            (!lowest_above || number < lowest_above))
            lowest_above = number;
    }
    if (lowest_above)
        text_printf(out, " sm_%u+", lowest_above);
}

void describe_device(struct text *out, const struct device *device)
{
    text_add_safe(out, device->name);
    text_printf(out, *device->name ? " (sm_%u)" : "sm_%u", device->arch);
}
