#include "policy/diagnosis/offers.h"

#include "policy/tables/variants.h"

#include <stdarg.h>

/* This allows for torch, cuda-toolkit, nvidia-cusolver and nvidia-cublas, and ends any cycle. */
#define STEP_LIMIT 3

struct package_claim {
    const struct package *package;
    unsigned strength;
};

struct text *offer_to_replace(struct remedies *list, const struct package *package, bool guess)
{
    if (list->count == REMEDY_LIMIT)
        return &list->discarded;
    list->items[list->count] = (struct remedy){guess, .package = package};
    return &list->items[list->count++].words;
}

struct text *offer(struct remedies *list, bool guess)
{
    return offer_to_replace(list, NULL, guess);
}

void add_argument(struct text *out, const char *format, ...)
{
    char *word;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&word, format, arguments) < 0)
        word = NULL;
    va_end(arguments);
    out->failed |= !word;
    text_add(out, " ");
    shell_add_word(out, word ?: "");
    free(word);
}

void describe_cuda_range(struct text *out, const char *lead, unsigned lowest, unsigned highest)
{
    if (!lowest && !highest)
        return;
    text_printf(out, "%s CUDA %s", lead, version_label(lowest ? lowest : highest).text);
    if (!lowest || !highest)
        text_add(out, lowest ? " or later" : " or older");
    else if (lowest != highest)
        text_printf(out, " to %s", version_label(highest).text);
}

void describe_driver_for(struct text *out, unsigned cuda)
{
    const struct release *release = release_of_cuda(cuda);
    if (!cuda) {
        text_add(out, "the newest driver (kimgshim's tables cannot say which is needed)");
        return;
    }
    text_printf(out, "a driver for CUDA %s", version_label(cuda).text);
    if (release)
        text_printf(out, " (%s)", release->driver);
    text_add(out, " or later");
}

void describe_driver_for_gpu(struct text *out, unsigned cuda, unsigned arch)
{
    const struct arch_facts *facts = arch_facts_of(arch);
    if (facts && facts->tegra && cuda) {
        text_printf(out, "a JetPack release with CUDA %s or later", version_label(cuda).text);
        return;
    }
    describe_driver_for(out, cuda);
    if (facts && facts->last_driver)
        text_printf(out, ", up to branch %.3s", release_of_cuda(facts->last_driver)->driver);
}

static bool follows(const struct package *package)
{
    const struct variant *variant = variant_of(package->name);
    return package_is_part_of_cuda(package->name) || (variant && variant->comes_with);
}

/* A package for which the tables know other builds comes first, since it gives the best remedy. */
static unsigned strength_of(const struct dependent *dependent)
{
    const struct package *package = &dependent->package->package;
    bool has_table = package_is(package, "torch") || variant_of(package->name);
    return 4U * has_table + 2U * !dependent->is_extra + dependent->pins;
}

// NOLINTNEXTLINE(misc-no-recursion): `steps` bounds it
static void find_claim(const struct installed_package *package, unsigned steps,
                       struct package_claim *best)
{
    for (size_t i = 0; steps && i < package->dependent_count; i++) {
        const struct dependent *dependent = &package->dependents[i];
        if (follows(&dependent->package->package))
            find_claim(dependent->package, steps - 1, best);
        else if (strength_of(dependent) > best->strength)
            *best = (struct package_claim){&dependent->package->package, strength_of(dependent)};
    }
}

const struct package *main_package_of(const struct site *site, const struct package *package)
{
    struct package_claim best = {package, 0};
    const struct installed_package *installed = package ? site_package(site, package->name) : NULL;
    if (installed && follows(package))
        find_claim(installed, STEP_LIMIT, &best);
    return best.package;
}

const struct device *gpu_with_oldest_driver(const struct diagnosis *d)
{
    const struct device *oldest = NULL;
    for (size_t i = 0; d->device && i <= d->device_count; i++) {
        const struct device *device = i ? &d->devices[i - 1] : d->device;
        if (device->driver && release_driver_runs(device->driver, d->device->arch) &&
            (!oldest || device->driver < oldest->driver))
            oldest = device;
    }
    return oldest;
}
