#include "policy/rescue/plan.h"

#include "policy/tables/releases.h"

const char *rescue_method_name(enum rescue_method method)
{
    static const char names[][12] = {
        [RESCUE_NONE] = "none",       [RESCUE_UNPACK] = "unpack", [RESCUE_PTX] = "ptx",
        [RESCUE_VERSION] = "version", [RESCUE_PTXAS] = "ptxas",   [RESCUE_RETARGET] = "retarget",
    };
    return names[method];
}

static bool is_relocatable(const struct unit *unit, const struct image *image)
{
    struct blob options;
    bool relocatable = source_load(&unit->source, image->options_offset, image->options_size,
                                   &options) == READ_OK &&
                       cursor_find(&options.data, "--compile-only");
    blob_deinit(&options);
    return relocatable;
}

static bool is_usable_ptx(const struct image *image)
{
    return image->kind == IMAGE_PTX && !image->damage && image->packing != PACKING_OPAQUE;
}

static bool arch_fits(const struct image *image, const struct device *device)
{
    return fit_loads(fit_image(image, &(struct device){.arch = device->arch}));
}

/* The highest that fits; else the lowest above the device, which has the least to lose. */
static const struct image *choose_ptx(const struct unit *unit, const struct device *device,
                                      enum refusal *refusal_ret)
{
    const struct image *fitting = NULL, *above = NULL;
    *refusal_ret = REFUSAL_NO_PTX;
    for (size_t i = 0; i < unit->image_count; i++) {
        const struct image *image = &unit->images[i];
        if (!is_usable_ptx(image))
            continue;
        if (arch_fits(image, device)) {
            if (!fitting || image->arch.number > fitting->arch.number)
                fitting = image;
        } else if (image->arch.suffix) {
            *refusal_ret = REFUSAL_SUFFIX;
        } else if (!above || image->arch.number < above->arch.number) {
            above = image;
        }
    }
    return fitting ? fitting : above;
}

/* No higher than the driver reads, and no lower than knows a new target. */
static unsigned choose_isa(const struct image *ptx, const struct device *device)
{
    unsigned isa = ptx->isa;
    const struct arch_facts *facts = arch_fits(ptx, device) ? NULL : arch_facts_of(device->arch);
    const struct release *first = facts ? release_of_cuda(facts->first_cuda) : NULL;
    if (first && first->isa > isa)
        isa = first->isa;
    const struct release *driver = release_of_cuda(device->driver);
    return driver && driver->isa < isa ? driver->isa : isa;
}

static struct rescue_plan refuse(struct rescue_plan plan, enum refusal refusal)
{
    plan.method = RESCUE_NONE;
    plan.refusal = refusal;
    return plan;
}

static struct rescue_plan plan_from(const struct unit *unit, const struct image *ptx,
                                    const struct device *device, struct rescue_plan plan)
{
    if (device->jit_disabled)
        return refuse(plan, REFUSAL_JIT_DISABLED);
    if (is_relocatable(unit, ptx))
        return refuse(plan, REFUSAL_RELOCATABLE);
    plan.image = ptx;
    plan.isa = choose_isa(ptx, device);
    if (!arch_fits(ptx, device))
        plan.method = RESCUE_RETARGET;
    else
        plan.method = plan.isa < ptx->isa ? RESCUE_VERSION : RESCUE_PTX;
    return plan;
}

static unsigned virtual_arch_of(const struct image *image)
{
    unsigned arch = image->kind == IMAGE_CUBIN && image->virtual_arch ? image->virtual_arch
                                                                      : image->arch.number;
    return arch < VIRTUAL_ARCH_LIMIT ? arch : 0;
}

struct rescue_plan rescue_plan(const struct unit *unit, const struct device *device)
{
    struct unit_fit fit_result = fit_unit(unit, device);
    struct rescue_plan plan = {.cause = fit_result.cause};
    const struct image *picked = fit_result.image;
    /* A unit that might load by itself is left to the driver. */
    if (fit_result.cause == CAUSE_NONE || !fit_result.certain)
        return plan;
    if (fit_result.cause == CAUSE_JIT_FORCED)
        return refuse(plan, REFUSAL_JIT_FORCED);
    if (unit->part_count)
        return refuse(plan, REFUSAL_RELOCATABLE);
    if (unit->damage)
        return refuse(plan, REFUSAL_UNREADABLE);
    if (picked && picked->kind == IMAGE_CUBIN && fit_image(picked, device) == MISFIT_ZSTD) {
        plan.method = RESCUE_UNPACK;
        plan.image = picked;
        return plan;
    }
    enum refusal refusal;
    const struct image *ptx = choose_ptx(unit, device, &refusal);
    if (!ptx || (picked && !arch_fits(ptx, device)))
        return refuse(plan, refusal);
    plan.changes_virtual_arch = !picked || virtual_arch_of(picked) != virtual_arch_of(ptx);
    return plan_from(unit, ptx, device, plan);
}

static const struct image *plain_ptx(const struct unit *unit, unsigned arch)
{
    for (size_t i = 0; i < unit->image_count; i++) {
        const struct image *image = &unit->images[i];
        if (is_usable_ptx(image) && !image->arch.suffix && image->arch.number == arch)
            return image;
    }
    return NULL;
}

void arch_counts_add(struct arch_counts *counts, struct unit *unit, const struct device *device)
{
    struct unit_fit fit_result = fit_unit_inspecting(unit, device);
    struct rescue_plan plan = rescue_plan(unit, device);
    if (plan.method && plan.changes_virtual_arch) {
        counts->needy[virtual_arch_of(plan.image)]++;
        return;
    }
    if (plan.refusal || !fit_result.image || unit_has_kernels(unit) == ANSWER_NO)
        return;
    unsigned own = virtual_arch_of(fit_result.image);
    counts->native[own]++;
    counts->native_total++;
    for (unsigned arch = 0; arch < VIRTUAL_ARCH_LIMIT; arch++)
        counts->coverage[arch] += arch == own || plain_ptx(unit, arch);
}

/* The PTX that most units to be rescued would use; `otherwise` if there are none. */
static unsigned common_arch(const struct arch_counts *counts, unsigned otherwise)
{
    unsigned common = 0;
    for (unsigned arch = 1; arch < VIRTUAL_ARCH_LIMIT; arch++) {
        if (counts->needy[arch] > counts->needy[common])
            common = arch;
    }
    return common ? common : otherwise;
}

struct rescue_plan rescue_plan_in_file(const struct unit *unit, const struct device *device,
                                       const struct arch_counts *counts, bool counted_as_native,
                                       unsigned allowances)
{
    struct rescue_plan plan = rescue_plan(unit, device);
    bool needy = plan.method && plan.changes_virtual_arch;
    unsigned common = common_arch(counts, needy ? virtual_arch_of(plan.image) : 0);
    if (plan.refusal || !common)
        return plan;
    bool mixed = counts->native_total - counts->native[common] > (needy && counted_as_native);
    bool replaceable = !counted_as_native && counts->coverage[common] == counts->native_total;
    bool replacing = mixed && replaceable && (allowances & ALLOW_REPLACE);
    const struct image *ptx = plain_ptx(unit, common);
    if (needy && virtual_arch_of(plan.image) != common && !ptx)
        return refuse(plan, REFUSAL_MIXED_FILE);
    if (needy && mixed && !replacing)
        return refuse(plan, replaceable ? REFUSAL_NATIVE_BESIDE : REFUSAL_MIXED_FILE);
    const struct image *running = needy ? plan.image : fit_unit(unit, device).image;
    if (!ptx || !running || virtual_arch_of(running) == common || (!needy && !replacing))
        return plan;
    plan.changes_virtual_arch = true;
    return plan_from(unit, ptx, device, plan);
}
