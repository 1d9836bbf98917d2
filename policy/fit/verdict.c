#include "policy/fit/verdict.h"

#include "base/array.h"
#include "policy/fit/main_code.h"

/* Every GPU's number is below this. */
#define ARCH_LIMIT 400

enum group_status {
    GROUP_FITS,
    GROUP_MISFITS,
    GROUP_OPAQUE, /* It has a kind of image that no rule covers. */
    GROUP_LTO,
    GROUP_STATUS_COUNT,
};

/* A summary, as one device sees it. */
struct view {
    const struct code_summary *summary;
    const struct device *device;
    struct main_code main;
    bool with_frames;
    struct unit_fit relinked; /* It has a `unit` only if all relocatable code fits. */
};

/* For each status, the groups with a say that have it. */
struct tally {
    struct unit_group *first[GROUP_STATUS_COUNT]; /* of those with the highest rank */
    unsigned ranks[GROUP_STATUS_COUNT];
    size_t units[GROUP_STATUS_COUNT];
};

#define EACH_GROUP(name, view) \
    EACH_ITEM(struct unit_group, name, (view)->summary->groups, (view)->summary->group_count)

const char *verdict_name(enum verdict_kind kind)
{
    static const char *const names[] = {
        [VERDICT_NO_CODE] = "no-device-code",
        [VERDICT_OK] = "ok",
        [VERDICT_SPECIALISED] = "ok-specialised",
        [VERDICT_UNKNOWN] = "unknown",
        [VERDICT_PARTIAL] = "partial",
        [VERDICT_LIKELY_FAIL] = "likely-fail",
        [VERDICT_FAIL] = "fail",
        [VERDICT_UNREADABLE] = "unreadable",
        [VERDICT_DAMAGED] = "damaged",
    };
    return names[kind];
}

static bool by_jit(struct unit_fit fit)
{
    return fit.image && fit.image->kind == IMAGE_PTX;
}

/* If no linked cubin fits, the driver links the relocatable code again, if all of that fits. */
static struct unit_fit fit_of_parts(const struct view *view)
{
    struct unit_fit parts = {0};
    EACH_GROUP(group, view) {
        if (!group->already_linked)
            continue;
        struct unit_fit fit = fit_unit(&group->unit, view->device);
        if (fit.cause != CAUSE_NONE)
            return (struct unit_fit){0};
        if (!parts.unit || by_jit(fit))
            parts = fit;
    }
    return parts;
}

static struct unit_fit fit_of(const struct view *view, const struct unit_group *group)
{
    struct unit_fit fit = fit_unit(&group->unit, view->device);
    bool relinks = group->is_link_output && view->relinked.unit &&
                   (cause_is_arch(fit.cause) || fit.cause == CAUSE_JIT_FORCED);
    return relinks ? view->relinked : fit;
}

static enum group_status status_of(struct unit_fit fit)
{
    if (fit.cause != CAUSE_NONE)
        return GROUP_MISFITS;
    if (fit.image)
        return GROUP_FITS;
    return fit.unjudged ? GROUP_OPAQUE : GROUP_LTO;
}

static bool is_seen(const struct view *view, const struct unit_group *group)
{
    return view->with_frames || !group->in_frames;
}

static bool has_say(const struct view *view, const struct unit_group *group)
{
    return is_seen(view, group) && group_has_say(&view->main, group);
}

/* Code in zstd frames is costly to read, so it counts only if nothing else fits. */
static struct view view_of(const struct code_summary *summary, const struct device *device)
{
    struct view view = {summary, device, .main = main_code_of(summary)};
    view.relinked = fit_of_parts(&view);
    EACH_GROUP(group, &view) {
        if (has_say(&view, group) && status_of(fit_of(&view, group)) == GROUP_FITS)
            return view;
    }
    view.with_frames = true;
    return view;
}

/* The main code decides, and so does a unit with an image for the GPU that the driver refuses. */
static bool decides(const struct view *view, const struct unit_group *group, struct unit_fit fit)
{
    if (group->place == PLACE_ELSEWHERE)
        return false;
    if (main_code_holds(&view->main, &group->unit))
        return true;
    /* NVIDIA's libraries keep spare PTX in the units for other GPUs, and run without it. */
    bool is_spare =
        view->summary->picks_by_gpu && by_jit(fit) && unit_count_images(&group->unit, IMAGE_CUBIN);
    return fit.cause != CAUSE_NONE && !cause_is_arch(fit.cause) && !is_spare;
}

/* In data, a unit that was built for this GPU tells more than those that were not. */
static void tally_add(struct tally *tally, struct unit_group *group, struct unit_fit fit)
{
    enum group_status status = status_of(fit);
    unsigned rank = group->place != PLACE_ELSEWHERE ? 3 : cause_is_arch(fit.cause) ? 1 : 2;
    if (rank > tally->ranks[status]) {
        tally->ranks[status] = rank;
        tally->first[status] = group;
    }
    tally->units[status] += group->units;
}

static struct file_verdict by(enum verdict_kind kind, struct unit_group *deciding)
{
    return (struct file_verdict){.kind = kind, .deciding = deciding};
}

static struct file_verdict conclude(const struct tally *deciding, const struct tally *all)
{
    bool has_main = deciding->first[GROUP_FITS] || deciding->first[GROUP_MISFITS] ||
                    deciding->first[GROUP_OPAQUE];
    struct unit_group *const *first = has_main ? deciding->first : all->first;
    struct unit_group *fitting = first[GROUP_FITS], *misfit = first[GROUP_MISFITS];
    if (has_main && fitting && misfit) {
        bool mostly = deciding->units[GROUP_MISFITS] > deciding->units[GROUP_FITS];
        return by(mostly ? VERDICT_LIKELY_FAIL : VERDICT_PARTIAL, misfit);
    }
    /* With no main code, the program itself picks what to load, so one fit is enough. */
    if (fitting && !(has_main && first[GROUP_OPAQUE]))
        return by(all->first[GROUP_MISFITS] ? VERDICT_SPECIALISED : VERDICT_OK, fitting);
    if (misfit && all->first[GROUP_FITS])
        return by(VERDICT_LIKELY_FAIL, misfit);
    if (all->first[GROUP_OPAQUE])
        return by(VERDICT_UNKNOWN, first[GROUP_OPAQUE] ?: all->first[GROUP_OPAQUE]);
    if (misfit)
        return by(VERDICT_FAIL, misfit);
    return by(first[GROUP_LTO] ? VERDICT_UNKNOWN : VERDICT_NO_CODE, first[GROUP_LTO]);
}

static double kernels_of(const struct unit_group *group)
{
    if (!group->kernels || !group->counted_bytes)
        return group->bytes ? (double)group->units : 0;
    return (double)group->kernels * (double)group->bytes / (double)group->counted_bytes;
}

/* Data sections count only in a file whose fat binary sections have no kernels. */
static double kernels_loaded(const struct view *view)
{
    double in_sections = 0, elsewhere = 0;
    bool has_sections = false;
    EACH_GROUP(group, view) {
        if (!has_say(view, group))
            continue;
        enum group_status status = status_of(fit_of(view, group));
        has_sections |= group->place != PLACE_ELSEWHERE && status != GROUP_LTO;
        if (status == GROUP_FITS || status == GROUP_OPAQUE)
            *(group->place == PLACE_ELSEWHERE ? &elsewhere : &in_sections) += kernels_of(group);
    }
    return has_sections ? in_sections : elsewhere;
}

bool verdict_reaches_tenth(const struct code_summary *const *summaries, size_t count,
                           const struct device *device)
{
    /* The best-served GPU is one that some image was built for. */
    bool is_target[ARCH_LIMIT] = {0};
    for (size_t i = 0; i < count; i++) {
        EACH_ITEM(const struct unit_group, group, summaries[i]->groups, summaries[i]->group_count) {
            EACH_ITEM(const struct image, image, group->unit.images, group->unit.image_count)
                is_target[image->arch.number < ARCH_LIMIT ? image->arch.number : 0] = true;
        }
    }
    double own = 0, others[ARCH_LIMIT] = {0}, best = 0;
    for (size_t i = 0; i < count; i++) {
        struct view view = view_of(summaries[i], device);
        own += kernels_loaded(&view);
        struct device other = *device;
        view.device = &other;
        view.relinked.unit = NULL;
        for (other.arch = 1; other.arch < ARCH_LIMIT; other.arch++) {
            others[other.arch] += is_target[other.arch] ? kernels_loaded(&view) : 0;
            best = others[other.arch] > best ? others[other.arch] : best;
        }
    }
    return 10 * own >= best;
}

/* Returns the group that has the most kernels for other GPUs. */
static struct unit_group *largest_misfit(const struct view *view, struct unit_group *largest)
{
    EACH_GROUP(group, view) {
        if (has_say(view, group) && cause_is_arch(fit_of(view, group).cause) &&
            (group->place == PLACE_ELSEWHERE) == (largest->place == PLACE_ELSEWHERE) &&
            kernels_of(group) > kernels_of(largest))
            largest = group;
    }
    return largest;
}

static void count(const struct view *view, struct unit_group *group, struct file_verdict *verdict)
{
    struct unit_fit fit = fit_of(view, group);
    enum group_status status = status_of(fit);
    bool is_damaged = fit.cause == CAUSE_IMAGE_CORRUPT;
    if (group == verdict->deciding)
        verdict->certain = fit.certain;
    if (is_damaged && verdict->kind != VERDICT_DAMAGED) {
        verdict->kind = VERDICT_DAMAGED;
        verdict->deciding = group;
    }
    if (is_damaged || (!group->already_linked && group->unit.image_count)) {
        size_t misfits = status == GROUP_MISFITS && !is_damaged ? group->units : 0;
        verdict->units += group->units;
        verdict->misfits += misfits;
        verdict->driver_misfits += cause_is_arch(fit.cause) ? 0 : misfits;
    }
    if (!has_say(view, group))
        return;
    verdict->counts.all += group->units;
    verdict->counts.fitting += status == GROUP_FITS || status == GROUP_OPAQUE ? group->units : 0;
    verdict->counts.native += status == GROUP_FITS && !by_jit(fit) ? group->units : 0;
    verdict->arch_specific &= unit_is_arch_specific(&group->unit);
    verdict->needs_jit |= status == GROUP_FITS && by_jit(fit) && group->has_kernels &&
                          (group->place != PLACE_ELSEWHERE || group == verdict->deciding);
}

struct file_verdict verdict_of(const struct code_summary *summary, const struct device *device)
{
    struct view view = view_of(summary, device);
    struct tally deciding = {0}, all = {0};
    EACH_GROUP(group, &view) {
        struct unit_fit fit = fit_of(&view, group);
        if (!has_say(&view, group) || fit.cause == CAUSE_IMAGE_CORRUPT)
            continue;
        tally_add(&all, group, fit);
        if (decides(&view, group, fit))
            tally_add(&deciding, group, fit);
    }
    struct file_verdict verdict = conclude(&deciding, &all);
    struct unit_group *misfit = all.first[GROUP_MISFITS];
    if (misfit && (verdict.kind == VERDICT_SPECIALISED || verdict.kind == VERDICT_PARTIAL) &&
        !verdict_reaches_tenth(&summary, 1, device)) {
        verdict = by(VERDICT_LIKELY_FAIL, largest_misfit(&view, misfit));
        verdict.is_sparse = true;
    }
    verdict.certain = verdict.arch_specific = true;
    EACH_GROUP(group, &view) {
        if (is_seen(&view, group))
            count(&view, group, &verdict);
    }
    verdict.has_fit = all.first[GROUP_FITS];
    verdict.relinks = view.relinked.unit;
    verdict.arch_specific &= verdict_fails(verdict.kind);
    if (verdict.kind == VERDICT_FAIL && !verdict.certain)
        verdict.kind = VERDICT_LIKELY_FAIL;
    return verdict;
}

void verdict_name_kernels(struct file_verdict *verdict, const struct code_summary *summary,
                          const struct device *device)
{
    bool is_partial = verdict->kind == VERDICT_PARTIAL;
    if (!is_partial && verdict->kind != VERDICT_SPECIALISED)
        return;
    size_t limit = is_partial ? KERNELS_OF_PARTIAL : SUMMARY_SYMBOLS;
    struct view view = view_of(summary, device);
    EACH_GROUP(group, &view) {
        struct unit_fit fit = fit_of(&view, group);
        if (!has_say(&view, group) || status_of(fit) != GROUP_MISFITS ||
            (is_partial && !decides(&view, group, fit)))
            continue;
        for (size_t i = 0; i < group->symbol_count && verdict->kernel_count < limit; i++)
            APPEND(verdict->kernels, verdict->kernel_count, group->symbols[i]);
    }
}
