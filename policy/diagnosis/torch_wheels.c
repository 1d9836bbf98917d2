#include "policy/diagnosis/torch_wheels.h"

#include "base/string.h"
#include "policy/fit/fit.h"

#include <stdlib.h>

enum cpu {
    X86,
    ARM,
};

struct wheel_variant {
    unsigned first, last; /* releases of torch */
    unsigned cuda;
    enum cpu cpu;
    unsigned char cubins[10];
};

/*
 * The rows follow PyTorch's build scripts and release matrix. PTX is left out: wheels may lack it.
 * PyTorch's own warning names cu126 and cu130 beyond 2.14, but no such wheels are confirmed.
 */
// clang-format off
static const struct wheel_variant variants[] = {
    {VERSION(1, 12), VERSION(1, 12), VERSION(10, 2), X86, {37, 50, 60, 70}},
    {VERSION(1, 12), VERSION(1, 12), VERSION(11, 3), X86, {37, 50, 60, 70, 75, 80, 86}},
    {VERSION(1, 12), VERSION(1, 13), VERSION(11, 6), X86, {37, 50, 60, 70, 75, 80, 86}},
    {VERSION(1, 13), VERSION(1, 13), VERSION(11, 7), X86, {37, 50, 60, 70, 75, 80, 86}},
    {VERSION(2, 0),  VERSION(2, 0),  VERSION(11, 7), X86, {37, 50, 60, 70, 75, 80, 86}},
    {VERSION(2, 0),  VERSION(2, 7),  VERSION(11, 8), X86, {37, 50, 60, 70, 75, 80, 86, 90}},
    {VERSION(2, 1),  VERSION(2, 5),  VERSION(12, 1), X86, {50, 60, 70, 75, 80, 86, 90}},
    {VERSION(2, 4),  VERSION(2, 6),  VERSION(12, 4), X86, {50, 60, 70, 75, 80, 86, 90}},
    {VERSION(2, 6),  VERSION(2, 14), VERSION(12, 6), X86, {50, 60, 70, 75, 80, 86, 90}},
    {VERSION(2, 7),  VERSION(2, 7),  VERSION(12, 8), X86, {75, 80, 86, 90, 100, 120}},
    {VERSION(2, 8),  VERSION(2, 10), VERSION(12, 8), X86, {70, 75, 80, 86, 90, 100, 120}},
    {VERSION(2, 11), VERSION(2, 11), VERSION(12, 8), X86, {75, 80, 86, 90, 100, 120}},
    {VERSION(2, 8),  VERSION(2, 13), VERSION(12, 9), X86, {75, 80, 86, 90, 100, 120}},
    {VERSION(2, 9),  VERSION(2, 14), VERSION(13, 0), X86, {75, 80, 86, 90, 100, 120}},
    {VERSION(2, 12), VERSION(2, 16), VERSION(13, 2), X86, {75, 80, 86, 90, 100, 120}},
    {VERSION(2, 15), VERSION(2, 16), VERSION(13, 4), X86, {75, 80, 86, 90, 100, 120}},
    {VERSION(2, 16), VERSION(2, 16), VERSION(13, 5), X86, {75, 80, 86, 90, 100, 120}},
    {VERSION(2, 4),  VERSION(2, 5),  VERSION(12, 4), ARM, {90}},
    {VERSION(2, 9),  VERSION(2, 14), VERSION(12, 6), ARM, {80, 90}},
    {VERSION(2, 7),  VERSION(2, 7),  VERSION(12, 8), ARM, {90, 100, 120}},
    {VERSION(2, 9),  VERSION(2, 11), VERSION(12, 8), ARM, {80, 90, 100, 120}},
    {VERSION(2, 8),  VERSION(2, 13), VERSION(12, 9), ARM, {80, 90, 100, 120}},
    {VERSION(2, 9),  VERSION(2, 14), VERSION(13, 0), ARM, {80, 90, 100, 110, 120}},
    {VERSION(2, 12), VERSION(2, 16), VERSION(13, 2), ARM, {80, 90, 100, 110, 120}},
    {VERSION(2, 15), VERSION(2, 16), VERSION(13, 4), ARM, {80, 90, 100, 110, 120}},
    {VERSION(2, 16), VERSION(2, 16), VERSION(13, 5), ARM, {80, 90, 100, 110, 120}},
};
// clang-format on

/* Returns 0 unless the package is a wheel of torch. */
static unsigned installed_release(const struct package *package)
{
    if (!package || package->manager > MANAGER_UV || !package_is(package, "torch"))
        return 0;
    return version_of_string(package->version);
}

static enum cpu cpu_of(const struct package *package)
{
    return strstr(package->build, "aarch64") ? ARM : X86;
}

static bool covers(const struct wheel_variant *variant, const struct device *device)
{
    struct device by_arch = {.arch = device->arch};
    /* Orin runs the sm_80 cubins of an Arm wheel only if both it and the driver are recent. */
    if (variant->cpu == ARM)
        by_arch.driver = variant->cuda < device->driver ? variant->cuda : device->driver;
    for (const unsigned char *cubin = variant->cubins; *cubin; cubin++) {
        if (fit_loads(
                fit_image(&(struct image){.kind = IMAGE_CUBIN, .arch = {*cubin, 0}}, &by_arch)))
            return true;
    }
    return false;
}

static unsigned nearest_release(const struct wheel_variant *variant, unsigned release)
{
    return release < variant->first  ? variant->first
           : release > variant->last ? variant->last
                                     : release;
}

bool wheel_covers(const struct package *installed, const struct device *device)
{
    unsigned release = installed_release(installed);
    for (size_t i = 0; release && i < sizeof variants / sizeof *variants; i++) {
        const struct wheel_variant *variant = &variants[i];
        if (variant->cpu == cpu_of(installed) && variant->cuda == installed->cuda &&
            nearest_release(variant, release) == release)
            return covers(variant, device);
    }
    return false;
}

/* Returns how much would change with this variant. The lowest cost is chosen. */
static unsigned long long cost(const struct wheel_variant *variant, unsigned release,
                               unsigned driver)
{
    bool needs_new_driver = driver && VERSION_MAJOR(variant->cuda) > VERSION_MAJOR(driver);
    unsigned distance = (unsigned)abs((int)nearest_release(variant, release) - (int)release);
    /* Ties go to the newest CUDA that the driver supports in full, and else to the oldest. */
    unsigned tie = variant->cuda <= driver ? driver - variant->cuda : driver + variant->cuda;
    /* PyTorch has published cu129 only on the side, and for some releases late. */
    tie |= (unsigned)(variant->cuda == VERSION(12, 9)) << 20;
    return (unsigned long long)needs_new_driver << 60 | (unsigned long long)distance << 24 | tie;
}

static bool is_chosen(const struct wheel *chosen, size_t count, unsigned cuda)
{
    while (count && chosen[count - 1].cuda != cuda)
        count--;
    return count;
}

size_t wheels_choose(const struct package *installed, const struct device *devices, size_t count,
                     unsigned driver, struct wheel *ret, size_t limit)
{
    unsigned release = installed_release(installed);
    size_t found = 0;
    for (; release && found < limit; found++) {
        const struct wheel_variant *best = NULL;
        for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
            const struct wheel_variant *variant = &variants[i];
            bool suits =
                variant->cpu == cpu_of(installed) && !is_chosen(ret, found, variant->cuda) &&
                (variant->cuda != installed->cuda || nearest_release(variant, release) != release);
            for (size_t j = 0; suits && j < count; j++)
                suits = covers(variant, &devices[j]);
            if (suits && (!best || cost(variant, release, driver) < cost(best, release, driver)))
                best = variant;
        }
        if (!best)
            break;
        unsigned nearest = nearest_release(best, release);
        ret[found] = (struct wheel){nearest, best->cuda, nearest == release};
    }
    return found;
}

bool wheel_index_has(const char *name)
{
    return string_matches_any("torchvision torchaudio xformers", name);
}
