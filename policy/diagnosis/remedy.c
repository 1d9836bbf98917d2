#include "policy/diagnosis/remedy.h"

#include "base/files.h"
#include "policy/rescue/plan.h"
#include "policy/tables/releases.h"

struct choice {
    const struct diagnosis *d;
    struct remedy *remedies;
    size_t count;
};

static void offer(struct choice *choice, struct remedy remedy)
{
    if (choice->count < REMEDY_LIMIT)
        choice->remedies[choice->count++] = remedy;
}

static void offer_kind(struct choice *choice, enum remedy_kind kind, bool guess)
{
    offer(choice, (struct remedy){.kind = kind, .guess = guess});
}

static unsigned lower_limit(unsigned a, unsigned b)
{
    return !a || (b && b < a) ? b : a;
}

/* Narrows the remedy's range to the toolkits that can target `arch`, unless none would be left. */
static bool narrow(struct remedy *remedy, unsigned arch)
{
    const struct arch_facts *facts = arch_facts_of(arch);
    if (!facts)
        return true;
    unsigned lowest = facts->first_cuda > remedy->lowest ? facts->first_cuda : remedy->lowest;
    unsigned highest = lower_limit(remedy->highest, facts->last_cuda);
    if (highest && lowest > highest)
        return false;
    remedy->lowest = lowest;
    remedy->highest = highest;
    return true;
}

static bool offer_wheel(struct choice *choice)
{
    const struct diagnosis *d = choice->d;
    struct remedy remedy = {.kind = REMEDY_WHEEL};
    struct wheel_need all = {d->devices, d->device_count, diagnosis_driver_cuda(d)};
    struct wheel_need one = {d->device, d->device != NULL, all.driver};
    if (!(d->device_count && wheel_choose(d->package, &all, &remedy.wheel)) &&
        !wheel_choose(d->package, &one, &remedy.wheel))
        return false;
    unsigned first = VERSION(VERSION_MAJOR(remedy.wheel.cuda), 0);
    if (all.driver && first > all.driver)
        remedy.lowest = first;
    /* Where the driver is the trouble, a wheel that needs another driver is no remedy. */
    if (remedy.lowest && !cause_is_arch(d->cause))
        return false;
    /* A later minor release runs on this driver only as far as it needs no PTX and no zstd. */
    remedy.guess = !d->device || (d->image && remedy.wheel.cuda > all.driver);
    offer(choice, remedy);
    return true;
}

/* `highest` is the newest toolkit whose output the driver takes, or 0. */
static void offer_rebuild(struct choice *choice, unsigned highest, bool guess)
{
    const struct diagnosis *d = choice->d;
    struct remedy remedy = {.kind = REMEDY_REBUILD, .guess = guess, .highest = highest};
    remedy.build_flag = build_flag_for(d->package, d->file, d->uses_torch);
    if (!narrow(&remedy, d->device->arch))
        return;
    for (size_t i = 0; i < d->device_count && i < DEVICE_LIMIT; i++)
        remedy.devices |= (uint64_t)narrow(&remedy, d->devices[i].arch) << i;
    if (remedy.build_flag->notation == NOTATION_NONE)
        remedy.kind = REMEDY_OTHER_BUILD;
    offer(choice, remedy);
}

static void offer_other_gpus(struct choice *choice)
{
    const struct diagnosis *d = choice->d;
    /* Of a device link, only the part that fails is at hand. */
    struct remedy remedy = {.kind = REMEDY_OTHER_GPUS, .guess = d->linked};
    for (size_t i = 0; d->unit && i < d->device_count && i < DEVICE_LIMIT; i++) {
        struct unit_fit fit_result = fit_unit(d->unit, &d->devices[i]);
        if (d->devices[i].index >= 0 && fit_result.cause == CAUSE_NONE && fit_result.certain)
            remedy.devices |= 1ULL << i;
    }
    if (remedy.devices)
        offer(choice, remedy);
}

static void offer_jit(struct choice *choice)
{
    const struct diagnosis *d = choice->d;
    if (d->unit && d->device && !d->linked && !d->rescue_note && !d->policy_is_jit &&
        rescue_plan(d->unit, d->device).method)
        offer_kind(choice, REMEDY_JIT, true);
}

static void for_architecture(struct choice *choice)
{
    const struct diagnosis *d = choice->d;
    const struct arch_facts *facts = arch_facts_of(d->device->arch);
    bool specialised = d->host == HOST_FITS || wheel_covers(d->package, d->device);
    /* Code with a suffix, or left out on purpose, may use what this GPU lacks. */
    bool doubtful = specialised || d->cause == CAUSE_ARCH_SPECIFIC;
    bool prebuilt = d->package && !d->package->built_nearby;
    if (d->in_memory && d->nvrtc && facts && d->nvrtc < facts->first_cuda)
        offer(choice, (struct remedy){.kind = REMEDY_NEWER_NVRTC, .lowest = facts->first_cuda});
    bool replaced = !specialised && !d->in_memory && offer_wheel(choice);
    if (!replaced && facts && facts->tegra && prebuilt) {
        offer_kind(choice, REMEDY_JETSON_BUILD, false);
        replaced = true;
    }
    offer_other_gpus(choice);
    if (doubtful)
        offer_kind(choice, REMEDY_AVOID_KERNEL, true);
    /* A toolkit of a later major release than the driver makes code that it refuses. */
    size_t before = choice->count;
    offer_rebuild(choice, release_newest_toolkit_for(diagnosis_driver_cuda(d)), doubtful);
    if (choice->count == before)
        offer_rebuild(choice, 0, doubtful);
    struct remedy other = choice->remedies[choice->count - 1];
    if (prebuilt && !replaced && other.kind == REMEDY_REBUILD)
        offer_kind(choice, REMEDY_OTHER_BUILD, true);
    offer_jit(choice);
}

/* Forward compatibility is for data-centre GPUs, whose names have no brand or say Tesla. */
static bool takes_compat_driver(const struct device *device)
{
    static const char brands[][8] = {"GeForce", "RTX", "GTX", "Quadro", "TITAN", "Jetson", "GB10"};
    const struct arch_facts *facts = device ? arch_facts_of(device->arch) : NULL;
    bool takes = facts && !facts->tegra && *device->name;
    for (size_t i = 0; takes && i < sizeof brands / sizeof *brands; i++)
        takes = !strcasestr(device->name, brands[i]);
    return takes;
}

static void offer_newer_driver(struct choice *choice)
{
    const struct diagnosis *d = choice->d;
    struct remedy remedy = {.kind = REMEDY_NEWER_DRIVER, .lowest = diagnosis_needed_cuda(d)};
    const struct arch_facts *facts = d->device ? arch_facts_of(d->device->arch) : NULL;
    if (facts && facts->last_driver && remedy.lowest > facts->last_driver)
        return;
    offer(choice, remedy);
    remedy.kind = REMEDY_COMPAT_DRIVER;
    remedy.guess = true;
    if (remedy.lowest >= VERSION(11, 0) && takes_compat_driver(d->device))
        offer(choice, remedy);
}

static void for_newer_code(struct choice *choice)
{
    const struct diagnosis *d = choice->d;
    unsigned driver = d->device->driver;
    if (!d->in_memory)
        offer_wheel(choice);
    offer_newer_driver(choice);
    struct remedy older = {.kind = REMEDY_OLDER_COMPILER, .highest = driver};
    if (!d->in_memory)
        offer_rebuild(choice, driver, false);
    else if (narrow(&older, d->device->arch))
        offer(choice, older);
    offer_jit(choice);
}

static void for_old_driver(struct choice *choice)
{
    const struct diagnosis *d = choice->d;
    const struct driver *driver = d->driver;
    if (driver->kind == DRIVER_COMPAT && driver->other.path &&
        driver_release_compare(driver->release, driver->module) < 0)
        offer_kind(choice, REMEDY_DROP_LIBCUDA, true);
    /* With the GPU unknown, a wheel is a guess and comes second. */
    bool replaced = d->device && offer_wheel(choice);
    struct diagnosis next;
    struct device unused;
    if (!diagnosis_next(d, &next, &unused))
        offer_newer_driver(choice);
    replaced |= !d->device && offer_wheel(choice);
    struct remedy older = {.kind = REMEDY_BUILD_FOR_CUDA, .highest = diagnosis_driver_cuda(d)};
    if (!replaced && older.highest && (!d->device || narrow(&older, d->device->arch)))
        offer(choice, older);
}

static void for_missing_driver(struct choice *choice)
{
    const struct driver *driver = choice->d->driver;
    if (driver->other.path)
        offer(choice, (struct remedy){.kind = REMEDY_ADD_FOLDER, .library = &driver->other});
    else if (driver->container != CONTAINER_NONE)
        offer_kind(choice, REMEDY_EXPOSE_DRIVER, false);
    else
        offer_kind(choice, REMEDY_INSTALL_DRIVER, false);
}

static void for_shadowed_driver(struct choice *choice)
{
    const struct diagnosis *d = choice->d;
    const struct driver *driver = d->driver;
    bool shadows =
        d->cause == CAUSE_DRIVER_STUB || driver->kind == DRIVER_COMPAT || driver->other.path;
    if (shadows && driver->library.path)
        offer_kind(choice, REMEDY_DROP_LIBCUDA, !d->certain);
    if (driver->other.path && driver->other.origin == SEARCH_ELSEWHERE)
        offer(choice, (struct remedy){.kind = REMEDY_ADD_FOLDER, .library = &driver->other});
    const struct release *own = release_of_driver(driver->release);
    if (d->code == ERROR_COMPAT_NOT_SUPPORTED && own)
        offer(choice, (struct remedy){.kind = REMEDY_NEWER_DRIVER, .lowest = own->cuda});
    if (!shadows && driver->container == CONTAINER_NONE)
        offer_kind(choice, REMEDY_REBOOT,
                   driver_release_compare(driver->release, driver->module) <= 0);
    if (!shadows)
        offer_kind(choice, REMEDY_INSTALL_DRIVER, true);
}

static void for_missing_library(struct choice *choice)
{
    const struct diagnosis *d = choice->d;
    const struct library *same = NULL, *other = NULL;
    for (size_t i = 0; d->on_disk && i < d->on_disk->count; i++) {
        const struct library *library = &d->on_disk->found[i];
        if (strcmp(path_name(library->path), d->missing) == 0)
            same = same ? same : library;
        else
            other = other ? other : library;
    }
    if (same)
        offer(choice, (struct remedy){.kind = REMEDY_ADD_FOLDER, .library = same});
    else
        offer_kind(choice, REMEDY_INSTALL_LIBRARY, false);
    if (other)
        offer(choice, (struct remedy){.kind = REMEDY_BUILD_FOR_CUDA, .library = other});
}

size_t remedies_choose(const struct diagnosis *d, struct remedy ret[REMEDY_LIMIT])
{
    struct choice choice = {d, ret, 0};
    switch (d->cause) {
    case CAUSE_ARCH_SPECIFIC:
    case CAUSE_DEVICE_TOO_OLD:
    case CAUSE_DEVICE_TOO_NEW:
    case CAUSE_ARCH_GAP:
        for_architecture(&choice);
        break;
    case CAUSE_PTX_TOO_NEW:
    case CAUSE_IMAGE_TOO_NEW:
        for_newer_code(&choice);
        break;
    case CAUSE_IMAGE_CORRUPT:
        offer_kind(&choice, REMEDY_REPLACE_FILE, false);
        offer_jit(&choice);
        break;
    case CAUSE_KERNEL_MISSING:
        offer_kind(&choice, REMEDY_CHECK_KERNEL, false);
        break;
    case CAUSE_JIT_DISABLED:
    case CAUSE_JIT_FORCED:
        offer_kind(&choice, REMEDY_UNSET_VARIABLE, false);
        break;
    case CAUSE_JIT_MISSING:
        offer_kind(&choice, REMEDY_COMPLETE_DRIVER, !d->driver || !driver_absent_part(d->driver));
        if (d->device && d->unit && !d->in_memory)
            offer_rebuild(&choice, release_newest_toolkit_for(d->device->driver), false);
        break;
    case CAUSE_JIT_FAILED:
        offer_kind(&choice, REMEDY_MEND_PTX, true);
        break;
    case CAUSE_DRIVER_MISSING:
        for_missing_driver(&choice);
        break;
    case CAUSE_DRIVER_STUB:
    case CAUSE_DRIVER_MISMATCH:
        for_shadowed_driver(&choice);
        break;
    case CAUSE_DRIVER_TOO_OLD:
        for_old_driver(&choice);
        break;
    case CAUSE_RUNTIME_MISSING:
        for_missing_library(&choice);
        break;
    default:
        break;
    }
    return choice.count;
}
