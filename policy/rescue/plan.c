#include "policy/rescue/plan.h"

#include "policy/tables/releases.h"
#include "probe/code/scan.h"

const char *rescue_method_name(enum rescue_method method)
{
    static const char *const names[] = {
        [RESCUE_NONE] = "none",       [RESCUE_UNPACK] = "unpack", [RESCUE_PTX] = "ptx",
        [RESCUE_VERSION] = "version", [RESCUE_PTXAS] = "ptxas",   [RESCUE_RETARGET] = "retarget",
    };
    return names[method];
}

static bool is_relocatable(const struct unit *unit, const struct image *image)
{
    AUTO(blob) options;
    return source_load(&unit->source, image->options_offset, image->options_size, &options) ==
               READ_OK &&
           cursor_find(&options.data, "--compile-only");
}

static bool is_usable_ptx(const struct image *image)
{
    return image->kind == IMAGE_PTX && !image->damage && image->packing != PACKING_OPAQUE;
}

static bool arch_fits(const struct image *image, const struct device *device)
{
    return fit_loads(fit_image(image, &(struct device){.arch = device->arch}));
}

/* Returns the highest PTX that fits, or else the lowest above the device, which loses least. */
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

/* Returns an ISA that is new enough to name the new target, but not too new for the driver. */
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

struct rescue_plan rescue_refuse(struct rescue_plan plan, enum refusal refusal)
{
    plan.method = RESCUE_NONE;
    plan.refusal = refusal;
    return plan;
}

static struct rescue_plan plan_from(const struct unit *unit, const struct image *ptx,
                                    const struct device *device, struct rescue_plan plan)
{
    if (device->jit_disabled)
        return rescue_refuse(plan, device->disabled_by == JIT_BY_GENERAL_VARIABLE
                                       ? REFUSAL_ALL_JIT_DISABLED
                                       : REFUSAL_JIT_DISABLED);
    if (is_relocatable(unit, ptx))
        return rescue_refuse(plan, REFUSAL_RELOCATABLE);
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
    struct unit_fit fit = fit_unit(unit, device);
    struct rescue_plan plan = {.cause = fit.cause};
    const struct image *picked = fit.image;
    /* A unit that might load by itself is left to the driver. */
    if (fit.cause == CAUSE_NONE || !fit.certain)
        return plan;
    if (fit.cause == CAUSE_JIT_FORCED)
        return rescue_refuse(plan, device->forced_by == JIT_BY_GENERAL_VARIABLE
                                       ? REFUSAL_ALL_JIT_FORCED
                                       : REFUSAL_JIT_FORCED);
    if (unit->part_count)
        return rescue_refuse(plan, REFUSAL_RELOCATABLE);
    if (unit->damage)
        return rescue_refuse(plan, REFUSAL_UNREADABLE);
    if (picked && picked->kind == IMAGE_CUBIN && fit_image(picked, device) == MISFIT_ZSTD) {
        plan.method = RESCUE_UNPACK;
        plan.image = picked;
        return plan;
    }
    enum refusal refusal;
    const struct image *ptx = choose_ptx(unit, device, &refusal);
    if (!ptx || (picked && !arch_fits(ptx, device)))
        return rescue_refuse(plan, refusal);
    plan.changes_virtual_arch = !picked || virtual_arch_of(picked) != virtual_arch_of(ptx);
    return plan_from(unit, ptx, device, plan);
}

/* Returns the PTX that could replace the whole unit, or NULL. */
static const struct image *plain_ptx(const struct unit *unit, unsigned arch)
{
    /* The driver may be running an image that we cannot judge, and a rescue would drop it. */
    for (size_t i = 0; i < unit->image_count; i++) {
        if (image_is_unjudged(&unit->images[i]))
            return NULL;
    }
    for (size_t i = 0; i < unit->image_count; i++) {
        const struct image *image = &unit->images[i];
        if (is_usable_ptx(image) && !image->arch.suffix && image->arch.number == arch)
            return image;
    }
    return NULL;
}

void arch_counts_add(struct arch_counts *counts, struct unit *unit, const struct device *device)
{
    struct unit_fit fit = fit_unit_inspecting(unit, device);
    struct rescue_plan plan = rescue_plan(unit, device);
    if (plan.method && plan.changes_virtual_arch) {
        counts->to_rescue[virtual_arch_of(plan.image)]++;
        return;
    }
    if (plan.refusal || !fit.image || unit_has_kernels(unit) == ANSWER_NO)
        return;
    unsigned own = virtual_arch_of(fit.image);
    counts->native[own]++;
    counts->native_total++;
    for (unsigned arch = 0; arch < VIRTUAL_ARCH_LIMIT; arch++)
        counts->coverage[arch] += arch == own || plain_ptx(unit, arch);
}

struct count_scan {
    struct arch_counts *counts;
    const struct device *device;
};

static bool count_unit(void *context, struct unit *unit, const struct host_section *section)
{
    const struct count_scan *scan = context;
    scan->counts->has_link_inputs |= section->place == PLACE_RELOCATABLE;
    if (section->place == PLACE_FATBIN)
        arch_counts_add(scan->counts, unit, scan->device);
    return true;
}

bool arch_counts_of_file(const struct source *file, const struct device *device,
                         struct arch_counts *ret)
{
    *ret = (struct arch_counts){0};
    return scan_file(file, SCAN_SECTIONS, count_unit, &(struct count_scan){ret, device}, NULL) ==
           READ_OK;
}

/* Returns the virtual architecture that most rescues use, or `otherwise` if there is none. */
static unsigned common_arch(const struct arch_counts *counts, unsigned otherwise)
{
    unsigned common = 0;
    for (unsigned arch = 1; arch < VIRTUAL_ARCH_LIMIT; arch++) {
        if (counts->to_rescue[arch] > counts->to_rescue[common])
            common = arch;
    }
    return common ? common : otherwise;
}

struct rescue_plan rescue_plan_in_file(const struct unit *unit, const struct device *device,
                                       const struct arch_counts *counts, bool counted_as_native,
                                       unsigned allowances)
{
    struct rescue_plan plan = rescue_plan(unit, device);
    bool rescued = plan.method && plan.changes_virtual_arch;
    unsigned common = common_arch(counts, rescued ? virtual_arch_of(plan.image) : 0);
    if (plan.refusal || !common)
        return plan;
    /* The file is mixed if some native unit runs with another virtual architecture. */
    bool mixed = counts->native_total - counts->native[common] > (rescued && counted_as_native);
    bool replaceable = !counted_as_native && counts->coverage[common] == counts->native_total;
    bool replacing = mixed && replaceable && (allowances & ALLOW_REPLACE);
    const struct image *ptx = plain_ptx(unit, common);
    if (rescued && virtual_arch_of(plan.image) != common && !ptx)
        return rescue_refuse(plan, REFUSAL_MIXED_FILE);
    if (rescued && mixed && !replacing)
        return rescue_refuse(plan, replaceable ? REFUSAL_NATIVE_BESIDE : REFUSAL_MIXED_FILE);
    const struct image *running = rescued ? plan.image : fit_unit(unit, device).image;
    if (!ptx || !running || virtual_arch_of(running) == common || (!rescued && !replacing))
        return plan;
    plan.changes_virtual_arch = true;
    return plan_from(unit, ptx, device, plan);
}

struct rescue_plan rescue_plan_for(const struct plan_request *request, const struct device *device)
{
    struct unit *unit = request->unit;
    const struct host_file *host = &request->host;
    const struct image *picked = fit_unit_inspecting(unit, device).image;
    bool refused = request->cubin_refused && picked && picked->kind == IMAGE_CUBIN &&
                   fit_loads(fit_image(picked, device));
    if (refused)
        unit->images[picked - unit->images].damage = "the driver refused it";
    struct rescue_plan plan = rescue_plan(unit, device);
    bool changes = plan.method && plan.changes_virtual_arch;
    bool may_replace = request->allowances & ALLOW_REPLACE;
    if (request->for_link && plan.method == RESCUE_RETARGET)
        return rescue_refuse(plan, REFUSAL_LINK_INPUT);
    if (!host->holds_unit || !(changes || may_replace))
        return plan;
    if (host->registers_unit) {
        const struct arch_counts *counts = request->arch_counts(host->file, device);
        if (counts)
            return rescue_plan_in_file(unit, device, counts, refused, request->allowances);
        return changes ? rescue_refuse(plan, REFUSAL_UNREADABLE) : plan;
    }
    /* A program that loads images itself and has one for this GPU is only trying them in turn. */
    if (plan.method == RESCUE_RETARGET && !may_replace &&
        host_has_code_that_fits(host->fit(host->file, device, true)))
        return rescue_refuse(plan, REFUSAL_NATIVE_BESIDE);
    return plan;
}
