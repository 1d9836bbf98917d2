#include "policy/fit/fit.h"

#include "policy/tables/releases.h"

#define FIRST_WITH_ZSTD VERSION(12, 4)
/* From this release on, sm_87 and sm_88 share cubins with the other 8.x parts. */
#define FIRST_WITH_OPEN_AMPERE VERSION(13, 2)

/* CUDA 13.0 renamed Thor from 10.1 to 11.0. */
enum {
    THOR_OLD = 101,
    THOR_NEW = 110,
};

/* Applies the rule for plain cubins, which also holds for targets with an `f` suffix. */
static enum fit fit_generation(unsigned target, const struct device *device)
{
    if (target / 10 != device->arch / 10)
        return MISFIT_BELOW;
    if (target == device->arch || (!arch_is_tegra(target) && !arch_is_tegra(device->arch)))
        return FIT_YES;
    if (target / 10 == 8 && device->driver >= FIRST_WITH_OPEN_AMPERE)
        return FIT_PROBABLY;
    return target / 10 == THOR_NEW / 10 ? FIT_YES : MISFIT_TEGRA;
}

static enum fit fit_arch(const struct image *image, const struct device *device)
{
    struct arch target = image->arch;
    bool ptx = image->kind == IMAGE_PTX;
    if (target.number > device->arch)
        return MISFIT_ABOVE;
    if (target.number == device->arch || (ptx && !target.suffix))
        return FIT_YES;
    if (target.number == THOR_OLD && device->arch == THOR_NEW)
        return ptx ? FIT_YES : FIT_PROBABLY;
    enum fit fit = fit_generation(target.number, device);
    if (ptx)
        return target.suffix == 'f' && fit_loads(fit) ? fit : MISFIT_SUFFIX;
    return target.suffix == 'a' && fit_loads(fit) ? MISFIT_SUFFIX : fit;
}

static enum fit fit_isa(unsigned isa, unsigned driver)
{
    const struct release *release = release_of_cuda(driver);
    if (release)
        return isa > release->isa ? MISFIT_ISA : FIT_YES;
    /* A driver that the table lacks reads the ISAs of earlier releases, and none of later ones. */
    release = release_first_with_isa(isa);
    if (!release)
        return driver > release_newest()->cuda ? FIT_NEW_ISA : MISFIT_ISA;
    return isa >= releases[0].isa && release->cuda > driver ? MISFIT_ISA : FIT_YES;
}

static enum fit fit_toolkit(unsigned toolkit, unsigned driver)
{
    if (VERSION_MAJOR(toolkit) <= VERSION_MAJOR(driver))
        return FIT_YES;
    /* The tables cannot say what a later major release asks of the newest drivers. */
    return VERSION_MAJOR(driver) < VERSION_MAJOR(release_newest()->cuda) ? MISFIT_TOOLKIT
                                                                         : FIT_UNKNOWN;
}

static enum fit fit_driver(const struct image *image, const struct device *device)
{
    bool ptx = image->kind == IMAGE_PTX;
    if (ptx && device->jit_disabled)
        return MISFIT_JIT_DISABLED;
    if (!ptx && device->jit_forced)
        return MISFIT_JIT_FORCED;
    if (image->damage)
        return MISFIT_DAMAGED;
    if (!device->driver)
        return FIT_YES;
    enum fit by_version =
        ptx ? fit_isa(image->isa, device->driver) : fit_toolkit(image->toolkit, device->driver);
    if (by_version != FIT_YES)
        return by_version;
    if (image->packing == PACKING_ZSTD && device->driver < FIRST_WITH_ZSTD)
        return MISFIT_ZSTD;
    if (image->is_member && device->driver < FIRST_WITH_CONCATENATION)
        return FIT_CONCATENATED;
    return FIT_YES;
}

enum fit fit_image(const struct image *image, const struct device *device)
{
    if (image_is_unjudged(image))
        return FIT_UNKNOWN;
    if (image->kind == IMAGE_LTO)
        return MISFIT_LTO;
    enum fit by_arch = fit_arch(image, device);
    if (!fit_loads(by_arch))
        return by_arch;
    enum fit by_driver = fit_driver(image, device);
    return by_arch == FIT_PROBABLY && fit_loads(by_driver) ? by_arch : by_driver;
}

/*
 * Ranks the images as the driver does; the highest is picked, and 0 is no candidate. The driver
 * prefers a cubin to PTX, and does not fall back to PTX if that cubin then fails.
 */
static unsigned long preference(const struct image *image, enum fit fit)
{
    if (fit == FIT_UNKNOWN || fit >= MISFIT_SUFFIX)
        return 0;
    unsigned long tier;
    if (fit == MISFIT_JIT_FORCED)
        tier = 2;
    else if (fit == MISFIT_JIT_DISABLED)
        tier = 1;
    else if (image->kind == IMAGE_CUBIN)
        tier = fit == FIT_PROBABLY ? 4 : 6;
    else
        tier = (fit_loads(fit) && fit != FIT_PROBABLY) || fit == MISFIT_DAMAGED ? 5 : 3;
    unsigned suffix = image->arch.suffix == 'a' ? 2 : image->arch.suffix == 'f';
    return tier << 40 | (unsigned long)image->arch.number << 2 | suffix;
}

static enum cause cause_of_pick(enum fit fit)
{
    switch (fit) {
    case MISFIT_DAMAGED:
        return CAUSE_IMAGE_CORRUPT;
    case MISFIT_ISA:
        return CAUSE_PTX_TOO_NEW;
    case MISFIT_TOOLKIT:
    case MISFIT_ZSTD:
        return CAUSE_IMAGE_TOO_NEW;
    case MISFIT_JIT_DISABLED:
        return CAUSE_JIT_DISABLED;
    case MISFIT_JIT_FORCED:
        return CAUSE_JIT_FORCED;
    default:
        return CAUSE_NONE;
    }
}

/* Explains why no image is a candidate. `seen` has a bit for each `enum fit` that occurred. */
static enum cause cause_of_no_pick(unsigned seen)
{
    if (seen & (1U << MISFIT_SUFFIX))
        return CAUSE_ARCH_SPECIFIC;
    bool above = seen & (1U << MISFIT_ABOVE);
    if (seen & (1U << MISFIT_BELOW | 1U << MISFIT_TEGRA))
        return above ? CAUSE_ARCH_GAP : CAUSE_DEVICE_TOO_NEW;
    return above ? CAUSE_DEVICE_TOO_OLD : CAUSE_NONE;
}

static struct unit_fit fit_images(const struct unit *unit, const struct device *device)
{
    struct unit_fit result = {.unit = unit};
    unsigned long best = 0;
    unsigned seen = 0;
    for (size_t i = 0; i < unit->image_count; i++) {
        enum fit fit = fit_image(&unit->images[i], device);
        seen |= 1U << fit;
        unsigned long rank = preference(&unit->images[i], fit);
        if (rank > best) {
            best = rank;
            result.cause = cause_of_pick(fit);
            result.certain = fit == FIT_YES || !fit_loads(fit);
            result.image = &unit->images[i];
        }
    }
    if (unit->damage)
        return (struct unit_fit){.cause = CAUSE_IMAGE_CORRUPT, .certain = true, .unit = unit};
    /* The driver may prefer the image that we cannot judge to any that would fail. */
    if ((seen & (1U << FIT_UNKNOWN)) && (!result.image || result.cause != CAUSE_NONE))
        return (struct unit_fit){.unit = unit, .unjudged = true};
    if (!result.image) {
        result.cause = cause_of_no_pick(seen);
        /* Reports conflict on whether desktop 8.x cubins run on Orin. */
        bool doubtful = (seen & (1U << MISFIT_TEGRA)) && device->arch / 10 == 8;
        result.certain = result.cause != CAUSE_NONE && !doubtful;
    }
    return result;
}

struct unit_fit fit_unit(const struct unit *unit, const struct device *device)
{
    struct unit_fit linked = fit_images(unit, device);
    bool relinks = cause_is_arch(linked.cause) || linked.cause == CAUSE_JIT_FORCED ||
                   (unit->image_count == 0 && !unit->damage);
    if (!relinks || unit->part_count == 0)
        return linked;
    struct unit_fit relinked = {.certain = true, .unit = unit};
    for (size_t i = 0; i < unit->part_count; i++) {
        struct unit_fit part = fit_images(&unit->parts[i], device);
        if (part.cause != CAUSE_NONE)
            return part;
        relinked.certain &= part.certain;
        relinked.unjudged |= part.unjudged;
    }
    return relinked;
}

struct unit_fit fit_unit_inspecting(struct unit *unit, const struct device *device)
{
    struct unit_fit first = fit_unit(unit, device);
    if (!first.image || first.unit != unit)
        return first;
    image_inspect(&unit->source, &unit->images[first.image - unit->images]);
    return fit_unit(unit, device);
}

bool unit_is_arch_specific(const struct unit *unit)
{
    for (size_t i = 0; i < unit->image_count; i++) {
        if (!unit->images[i].arch.suffix)
            return false;
    }
    return unit->image_count;
}

size_t unit_count_images(const struct unit *unit, enum image_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < unit->image_count; i++)
        count += unit->images[i].kind == kind;
    return count;
}
