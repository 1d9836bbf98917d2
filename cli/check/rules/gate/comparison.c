#include "cli/check/rules/gate/gates.h"

#include "cli/check/rules/gate/pairing.h"
#include "cli/devices/driver_version.h"
#include "cli/devices/gpu_groups.h"
#include "cli/input/summary/stored_listing.h"
#include "policy/fit/main_code.h"
#include "policy/tables/releases.h"

#include <sys/param.h>

/* One file's two releases, on one GPU. */
struct change {
    const struct release_file *old, *new;
    const struct device *gpu;
    struct file_verdict before, after;
    /* These have the kernels of both releases that lost the GPU, or their cubin. */
    struct finding lost, fallen;
    bool is_guess, counts_decide;
};

/* These are ordered from worst to best. */
enum support {
    SUPPORT_NONE,
    SUPPORT_JIT,
    SUPPORT_CUBIN,
};

static const struct code_summary *code_of(const struct release_file *item)
{
    return &summary_of(item->file)->code;
}

/* Drivers are compared apart, so this verdict leaves them out. */
static struct file_verdict verdict_on(const struct code_summary *code, unsigned arch)
{
    return verdict_of(code, &(struct device){.arch = arch});
}

/* A file has a GPU if at least half of its main code fits. */
static bool has_gpu(struct file_verdict verdict)
{
    return verdict_passes(verdict.kind) || verdict.kind == VERDICT_PARTIAL;
}

static bool names_arch(const struct code_summary *code, unsigned arch)
{
    EACH_ITEM(const struct unit_group, group, code->groups, code->group_count) {
        EACH_ITEM(const struct image, image, group->unit.images, group->unit.image_count) {
            if (image->arch.number == arch && !group->already_linked)
                return true;
        }
    }
    return false;
}

bool release_was_built_for(const struct input_file *old, unsigned arch)
{
    bool is_named = false;
    for (const struct input_file *file = old; file; file = file->next)
        is_named |= names_arch(&summary_of(file)->code, arch);
    for (const struct input_file *file = old; is_named && file; file = file->next) {
        if (verdict_on(&summary_of(file)->code, arch).kind > VERDICT_PARTIAL)
            return false;
    }
    return is_named;
}

/* Returns the oldest CUDA that loads the unit, or DRIVER_ANY if none in the tables does. */
static unsigned oldest_driver_for(const struct unit *unit, unsigned arch)
{
    /* A cubin's toolkit also stands for the runtime that the file was linked with. */
    unsigned runtime = 0;
    for (size_t i = 0; i < unit->image_count; i++)
        runtime = MAX(runtime, unit->images[i].toolkit);
    for (size_t i = 0; i < release_count; i++) {
        struct device device = {.arch = arch, .driver = releases[i].cuda};
        if (!release_runtime_is_too_new(runtime, device.driver) &&
            fit_unit(unit, &device).cause == CAUSE_NONE)
            return device.driver;
    }
    return DRIVER_ANY;
}

/* Returns the oldest CUDA that loads all that fits the GPU, or 0 if that is not known. */
static unsigned driver_of(const struct release_file *item, unsigned arch)
{
    const struct code_summary *code = code_of(item);
    struct main_code main = main_code_of(code);
    unsigned driver = 0;
    EACH_ITEM(const struct unit_group, group, code->groups, code->group_count) {
        if (group_has_say(&main, group) &&
            fit_unit(&group->unit, &(struct device){.arch = arch}).cause == CAUSE_NONE)
            driver = MAX(driver, oldest_driver_for(&group->unit, arch));
    }
    return summary_of(item->file)->lacks_drivers ? 0 : driver;
}

/* A guess is compared only with another, so that no release loses against itself. */
static void measure(struct change *change)
{
    const struct file_summary *old = summary_of(change->old->file);
    const struct file_summary *new = summary_of(change->new->file);
    size_t own_groups = 0;
    EACH_ITEM(const struct unit_group, group, old->code.groups, old->code.group_count)
        own_groups += !group->already_linked;
    change->is_guess = old->lacks_drivers && own_groups > 1;
    AUTO(code_summary) guessed = {0};
    if (change->is_guess)
        code_summary_guess(&new->listing, &guessed);
    change->before = verdict_on(&old->code, change->gpu->arch);
    change->after = verdict_on(change->is_guess ? &guessed : &new->code, change->gpu->arch);
    change->after.deciding = NULL;
}

static bool keeps_name(const struct release_file *old)
{
    return strcmp(input_file_name(old->file), input_file_name(old->successor->file)) == 0;
}

/* Returns more for the build that serves the GPU better. */
static uint64_t merit_of(const struct release_file *item, unsigned arch)
{
    struct file_verdict verdict = verdict_on(code_of(item), arch);
    struct unit_counts counts = verdict.counts;
    uint64_t rank = 1 + 2U * (counts.fitting == counts.all) + (counts.native == counts.fitting);
    return has_gpu(verdict) ? rank << 32 | (UINT32_MAX - driver_of(item, arch)) : 0;
}

/*
 * Of alternative builds, a package loads one. So if a build's name is gone, only the best old one
 * for the GPU is compared, and with the best new one. Returns false if this is not that old one.
 */
static bool choose_builds(struct change *change)
{
    const struct release_file *old = change->old;
    unsigned arch = change->gpu->arch;
    if (keeps_name(old))
        return true;
    EACH_FILE(other, old->builds) {
        uint64_t own = merit_of(old, arch), its = merit_of(other, arch);
        bool comes_first = strcmp(other->file->path, old->file->path) < 0;
        if (other->successor && (its > own || (its == own && (comes_first || keeps_name(other)))))
            return false;
    }
    EACH_FILE(other, old->successor->builds) {
        if (merit_of(other, arch) > merit_of(change->new, arch))
            change->new = other;
    }
    return true;
}

/* The driver may compile Tile IR, so that counts as no loss of the GPU. */
static enum support kernel_support(const struct listed_kernel *kernel, unsigned arch)
{
    enum support best = SUPPORT_NONE;
    EACH_ITEM(const struct target_count, item, kernel->images.targets, kernel->images.count) {
        if (fit_image(&item->target, &(struct device){.arch = arch}) <= FIT_UNKNOWN)
            best = MAX(best, item->target.kind == IMAGE_CUBIN ? SUPPORT_CUBIN : SUPPORT_JIT);
    }
    return best;
}

/*
 * Names tell a unit that lost a GPU from one that went away while a specialised one came. The
 * counts are needed too, since a kernel may be renamed, or be a template that several units have.
 */
static void compare_kernels(struct change *change)
{
    const struct listing *old = &summary_of(change->old->file)->listing;
    const struct listing *new = &summary_of(change->new->file)->listing;
    unsigned arch = change->gpu->arch;
    size_t shared = 0;
    for (const struct listed_kernel *kernel = old->kernels; kernel; kernel = kernel->hh.next) {
        struct listed_kernel *same;
        HASH_FIND_STR(new->kernels, kernel->name, same);
        if (!same || new->unreadable_images)
            continue;
        shared++;
        enum support before = kernel_support(kernel, arch), after = kernel_support(same, arch);
        if (after == SUPPORT_NONE && change->after.relinks)
            after = SUPPORT_JIT;
        if (after < before)
            finding_add_kernel(after == SUPPORT_NONE ? &change->lost : &change->fallen, same->name);
    }
    change->counts_decide = change->before.counts.all == change->after.counts.all ||
                            2 * shared <= HASH_COUNT(old->kernels);
}

static size_t excess(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

static size_t misfits(struct unit_counts counts)
{
    return counts.all - counts.fitting;
}

static size_t compiled(struct unit_counts counts)
{
    return counts.fitting - counts.native;
}

static void add(struct check *check, const struct change *change, struct finding finding,
                enum finding_kind kind, enum level level)
{
    finding.gate = GATE_BASELINE;
    finding.kind = kind;
    finding.level = level;
    finding.file = change->new->file;
    finding.old = change->old->file;
    finding.all_units = change->after.counts.all;
    finding_add(check, finding, change->gpu);
}

/* Returns whether the file still runs on the GPU as far as it did. */
static bool add_losses(struct check *check, struct change *change)
{
    struct unit_counts before = change->before.counts, after = change->after.counts;
    size_t more_misfits = excess(misfits(after), misfits(before));
    size_t more_compiled = excess(compiled(after), compiled(before));
    bool fewer_fit = change->counts_decide && after.fitting < before.fitting && more_misfits;
    bool fewer_native = change->counts_decide && after.native < before.native && more_compiled;
    /* Nothing ever ran on a future GPU, so only --require ptx makes a failure of its loss. */
    bool is_future = change->gpu->arch == FUTURE_ARCH;
    /* An estimate is kinder than the file's own verdict, so it cannot show that to be worse. */
    bool is_worse =
        change->after.kind > change->before.kind && !summary_of(change->old->file)->is_estimate;
    if ((is_worse && change->after.kind > VERDICT_PARTIAL) || !after.fitting ||
        change->lost.kernel_count || fewer_fit) {
        change->lost.units = after.fitting ? more_misfits : after.all;
        add(check, change, change->lost, FINDING_LOST, is_future ? LEVEL_WARNING : LEVEL_FAILURE);
        return false;
    }
    if ((before.native && !after.native) || change->fallen.kernel_count || fewer_native) {
        change->fallen.units = more_compiled;
        add(check, change, change->fallen, FINDING_FALLS_TO_JIT, LEVEL_FAILURE);
    }
    if ((more_misfits && !misfits(before) && !change->is_guess) ||
        (is_worse && change->after.kind == VERDICT_PARTIAL))
        add(check, change, (struct finding){.units = more_misfits}, FINDING_NEW_MISFITS,
            LEVEL_WARNING);
    return true;
}

static void compare_drivers(struct check *check, const struct change *change)
{
    const struct device *gpu = change->gpu;
    struct finding finding = {.driver = driver_of(change->new, gpu->arch),
                              .old_driver = driver_of(change->old, gpu->arch)};
    /* Drivers from before the GPU's time make no difference to it. */
    unsigned first = release_first_driver_for(gpu->arch);
    if (!finding.driver || !finding.old_driver || gpu->arch == FUTURE_ARCH ||
        MAX(finding.driver, first) == MAX(finding.old_driver, first))
        return;
    bool is_accepted = gpu->driver_is_named && (!gpu->driver || gpu->driver >= finding.driver);
    if (finding.driver < finding.old_driver)
        add(check, change, finding, FINDING_EARLIER_DRIVER, LEVEL_PASS);
    else
        add(check, change, finding, FINDING_LATER_DRIVER, is_accepted ? LEVEL_PASS : LEVEL_FAILURE);
}

/* An estimate is trusted only with a change of the whole file. */
static void add_gains(struct check *check, const struct change *change)
{
    struct unit_counts before = change->before.counts, after = change->after.counts;
    bool is_complete =
        !change->is_guess && misfits(before) && !misfits(after) && after.fitting > before.fitting;
    bool is_native =
        change->is_guess ? !before.native && after.native : compiled(before) && !compiled(after);
    bool ran = has_gpu(change->before);
    if (has_gpu(change->after) && (!ran || is_complete))
        add(check, change, (struct finding){0}, FINDING_GAINED, LEVEL_PASS);
    else if (ran && is_native)
        add(check, change, (struct finding){0}, FINDING_GAINED_CUBIN, LEVEL_PASS);
}

static void compare_on(struct check *check, const struct release_file *old,
                       const struct device *gpu)
{
    if (!old->successor) {
        struct finding gone = {GATE_BASELINE, FINDING_GONE, LEVEL_FAILURE, old->input_name,
                               .old = old->file};
        if (gpu->arch != FUTURE_ARCH && has_gpu(verdict_on(code_of(old), gpu->arch)))
            finding_add(check, gone, gpu);
        return;
    }
    struct change change = {.old = old, .new = old->successor, .gpu = gpu};
    if (!choose_builds(&change))
        return;
    measure(&change);
    if (has_gpu(change.before)) {
        compare_kernels(&change);
        if (!add_losses(check, &change))
            return;
        compare_drivers(check, &change);
    }
    add_gains(check, &change);
}

/* A Jetson needs a build for its own processor, so it counts only where a target names it. */
static bool is_compared(const struct release_file *old, unsigned arch)
{
    return arch == FUTURE_ARCH || gpu_group_holds(ALL_GPUS, arch) ||
           names_arch(code_of(old), arch) ||
           (old->successor && names_arch(code_of(old->successor), arch));
}

static void compare_file(struct check *check, const struct release_file *old)
{
    const struct gates *gates = &check->gates;
    for (size_t i = 0; gates->compares_named_gpus && i < check->device_count; i++)
        compare_on(check, old, &check->devices[i]);
    struct device gpu = gates->oldest_driver;
    for (gpu.arch = 1; !gates->compares_named_gpus && gpu.arch <= FUTURE_ARCH; gpu.arch++) {
        if (is_compared(old, gpu.arch))
            compare_on(check, old, &gpu);
    }
}

void compare_releases(struct check *check, const struct input_file *old,
                      const struct input_file *files)
{
    bool is_whole = true;
    for (const struct input_file *file = files; file; file = file->next)
        is_whole &= !file->error;
    AUTO(pairing) pairing;
    pairing_init(old, files, &pairing);
    EACH_FILE(item, pairing.old) {
        check->gates.lacks_old_drivers |= summary_of(item->file)->lacks_drivers;
        /* A file that seems gone may be one that could not be read. */
        if (item->successor || is_whole)
            compare_file(check, item);
    }
    EACH_FILE(item, pairing.new) {
        if (!item->predecessor)
            finding_add(
                check, (struct finding){GATE_BASELINE, FINDING_NEW_FILE, .file = item->file}, NULL);
    }
}
