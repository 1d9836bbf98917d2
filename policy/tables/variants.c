#include "policy/tables/variants.h"

#include "base/array.h"
#include "policy/tables/releases.h"
#include "probe/package/package_name.h"

#include <stdlib.h>
#include <string.h>

/* A name is never guessed, because anyone could publish a package under it. */
const struct variant cuda_variants[] = {
    {"cupy", 11, .name = "cupy-cuda11x"},
    {"cupy", 12, "cupy-cuda12x", .extra = "ctk"},
    {"cupy", 13, "cupy-cuda13x", .extra = "ctk"},
    {"jax plugin", 12, "jax-cuda12-plugin", "with-cuda", .before_turing = "nvidia-cudnn-cu12<9.11",
     .keeps_release = true},
    {"jax plugin", 13, "jax-cuda13-plugin", "with-cuda", .keeps_release = true},
    {"jax pjrt", 12, "jax-cuda12-pjrt", .comes_with = "jax-cuda12-plugin", .keeps_release = true},
    {"jax pjrt", 13, "jax-cuda13-pjrt", .comes_with = "jax-cuda13-plugin", .keeps_release = true},
    {"faiss", 11, "faiss-gpu-cu11", .is_narrow = true},
    {"faiss", 12, "faiss-gpu-cu12", .is_narrow = true},
};

const size_t cuda_variant_count = sizeof cuda_variants / sizeof *cuda_variants;

const struct variant *variant_of(const char *name)
{
    EACH_ITEM(const struct variant, variant, cuda_variants, cuda_variant_count) {
        if (package_name_compare(variant->name, name) == 0)
            return variant;
    }
    return NULL;
}

bool variant_may_fit(const struct variant *variant, const struct device *devices, size_t count)
{
    EACH_ITEM(const struct device, device, devices, count) {
        const struct arch_facts *facts = arch_facts_of(device->arch);
        if ((device->driver && variant->cuda > VERSION_MAJOR(device->driver)) ||
            (facts && variant->cuda < VERSION_MAJOR(facts->first_cuda)) ||
            (facts && facts->last_cuda && variant->cuda > VERSION_MAJOR(facts->last_cuda)))
            return false;
    }
    return true;
}

const struct variant *variant_instead_of(const struct variant *variant,
                                         const struct device *devices, size_t count)
{
    const struct variant *best = NULL;
    EACH_ITEM(const struct variant, other, cuda_variants, cuda_variant_count) {
        if (other != variant && strcmp(other->family, variant->family) == 0 &&
            variant_may_fit(other, devices, count) &&
            (!best || abs((int)other->cuda - (int)variant->cuda) <
                          abs((int)best->cuda - (int)variant->cuda)))
            best = other;
    }
    return best;
}
