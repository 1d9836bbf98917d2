#include "policy/cli/file_verdict.h"

#include "base/cli/alloc.h"

enum {
    /* Of code outside the sections, which in cuFFT is 24,000 units, this many are unpacked. */
    ELSEWHERE_INSPECTED = 64,
    KERNELS_OF_PARTIAL = 1000,
    KERNELS_OF_SPECIALISED = 5,
    SPAN_LIMIT = 64,
    ANY_SPAN = SPAN_LIMIT + 1,
};

enum state {
    STATE_FITS,
    STATE_MISFITS,
    STATE_OPAQUE, /* has a kind of image that no rule covers */
    STATE_LTO,
    STATE_DAMAGED,
    STATE_ASIDE, /* spent, or without any image */
};

struct trial {
    struct file_units *contents;
    const struct device *device;
    struct unit_fit *unit_fits;
    enum state *states;
    size_t judged, inspected_elsewhere;
    bool keep_empty; /* device functions are all that an object file may have */
};

/* The kernels of the relocatable units. */
struct link {
    struct symbol {
        UT_hash_handle hh;
        char name[];
    } * symbols, *found;
    bool read;
};

const char *verdict_name(enum verdict_kind kind)
{
    static const char names[][16] = {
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

static bool has_kind(const struct unit *unit, enum image_kind kind)
{
    for (size_t i = 0; i < unit->image_count; i++) {
        if (unit->images[i].kind == kind)
            return true;
    }
    return false;
}

static enum state state_of(const struct file_unit *file_unit, struct unit_fit fit_result)
{
    if (fit_result.cause == CAUSE_IMAGE_CORRUPT)
        return STATE_DAMAGED;
    if (file_unit->already_linked || file_unit->unit.image_count == 0)
        return STATE_ASIDE;
    if (fit_result.cause != CAUSE_NONE)
        return STATE_MISFITS;
    if (fit_result.image)
        return STATE_FITS;
    return has_kind(&file_unit->unit, IMAGE_UNKNOWN) ? STATE_OPAQUE : STATE_LTO;
}

static struct unit_fit judge(struct trial *trial, struct file_unit *file_unit)
{
    struct unit_fit fit_result = fit_unit(&file_unit->unit, trial->device);
    bool elsewhere = file_unit->place == PLACE_ELSEWHERE;
    if (!fit_result.image || file_unit->already_linked ||
        (elsewhere && trial->inspected_elsewhere >= ELSEWHERE_INSPECTED))
        return fit_result;
    file_unit_inspect(file_unit, fit_result.image);
    fit_result = fit_unit(&file_unit->unit, trial->device);
    trial->inspected_elsewhere += elsewhere && fit_result.cause == CAUSE_NONE;
    return fit_result;
}

static void widen(struct trial *trial, unsigned scope)
{
    file_units_read(trial->contents, scope);
    size_t count = trial->contents->count;
    trial->unit_fits = or_exit(realloc(trial->unit_fits, (count + 1) * sizeof *trial->unit_fits));
    trial->states = or_exit(realloc(trial->states, (count + 1) * sizeof *trial->states));
    for (; trial->judged < count; trial->judged++) {
        struct file_unit *file_unit = trial->contents->units[trial->judged];
        trial->unit_fits[trial->judged] = judge(trial, file_unit);
        trial->states[trial->judged] = state_of(file_unit, trial->unit_fits[trial->judged]);
    }
}

static bool remember_symbol(void *context, const char *name, size_t length)
{
    struct symbol **symbols = context, *symbol;
    HASH_FIND(hh, *symbols, name, length, symbol);
    if (!symbol) {
        symbol = or_exit(calloc(1, sizeof *symbol + length));
        memcpy(symbol->name, name, length);
        HASH_ADD(hh, *symbols, name, length, symbol);
    }
    return true;
}

static bool look_up_first(void *context, const char *name, size_t length)
{
    struct link *link = context;
    HASH_FIND(hh, link->symbols, name, length, link->found);
    return false;
}

/* A file on disk does not say which unit came from the device link; its kernels do. */
static bool came_from_link(const struct trial *trial, const struct unit *unit, struct link *link)
{
    for (size_t i = 0; !link->read && i < trial->judged; i++) {
        const struct file_unit *part = trial->contents->units[i];
        const struct image *image = trial->unit_fits[i].image;
        if (part->already_linked && image)
            image_each_kernel(&part->unit.source, image, remember_symbol, &link->symbols);
    }
    link->read = true;
    link->found = NULL;
    unit_each_kernel(unit, look_up_first, link);
    return link->found;
}

static unsigned widest_span(const struct trial *trial)
{
    unsigned span = 0;
    for (size_t i = 0; i < trial->judged; i++) {
        struct file_unit *file_unit = trial->contents->units[i];
        if (file_unit->place == PLACE_FATBIN && file_unit->span > span &&
            file_unit_has_kernels(file_unit))
            span = file_unit->span;
    }
    return span;
}

/* With no linked cubin for the GPU, the driver links the relocatable code again if all of it fits.
 */
static void apply_relinking(struct trial *trial)
{
    const struct unit_fit *part = NULL;
    for (size_t i = 0; i < trial->judged; i++) {
        if (!trial->contents->units[i]->already_linked)
            continue;
        if (trial->unit_fits[i].cause != CAUSE_NONE)
            return;
        if (!part || (trial->unit_fits[i].image && trial->unit_fits[i].image->kind == IMAGE_PTX))
            part = &trial->unit_fits[i];
    }
    /* No other unit is worth unpacking all the relocatable code for. */
    unsigned baseline = part ? widest_span(trial) : 0;
    struct link link = {0};
    for (size_t i = 0; part && i < trial->judged; i++) {
        const struct file_unit *file_unit = trial->contents->units[i];
        enum cause cause = trial->unit_fits[i].cause;
        if (file_unit->place == PLACE_FATBIN &&
            (cause_is_arch(cause) || cause == CAUSE_JIT_FORCED) &&
            !has_kind(&file_unit->unit, IMAGE_PTX) && file_unit->span >= baseline &&
            came_from_link(trial, &file_unit->unit, &link)) {
            trial->states[i] = STATE_FITS;
            trial->unit_fits[i] = *part;
        }
    }
    HASH_DESTROY(link.symbols, free);
}

struct group {
    bool elsewhere;
    unsigned span;
};

static bool is_in(const struct trial *trial, size_t i, struct group group, enum state state)
{
    const struct file_unit *file_unit = trial->contents->units[i];
    return trial->states[i] == state && (file_unit->place == PLACE_ELSEWHERE) == group.elsewhere &&
           (group.span == ANY_SPAN || file_unit->span == group.span);
}

/* The first such unit that has kernels. Asking that of every unit would unpack the whole file. */
static struct file_unit *find(const struct trial *trial, struct group group, enum state state)
{
    for (size_t i = 0; i < trial->judged; i++) {
        struct file_unit *file_unit = trial->contents->units[i];
        if (is_in(trial, i, group, state) &&
            ((trial->keep_empty && !file_unit->linked) || file_unit_has_kernels(file_unit)))
            return file_unit;
    }
    return NULL;
}

static struct file_unit *find_anywhere(const struct trial *trial, enum state state)
{
    struct file_unit *file_unit = find(trial, (struct group){false, ANY_SPAN}, state);
    return file_unit ? file_unit : find(trial, (struct group){true, ANY_SPAN}, state);
}

struct sample {
    struct file_verdict *verdict;
    size_t limit;
};

static bool add_kernel(void *context, const char *symbol, size_t length)
{
    struct sample *sample = context;
    struct file_verdict *verdict = sample->verdict;
    GROW_OR_EXIT(verdict->kernels, verdict->kernel_count);
    verdict->kernels[verdict->kernel_count++] = or_exit(strndup(symbol, length));
    return verdict->kernel_count < sample->limit;
}

static void name_kernels(const struct trial *trial, struct group group, size_t limit,
                         struct file_verdict *verdict)
{
    struct sample sample = {verdict, limit};
    for (size_t i = 0; i < trial->judged && verdict->kernel_count < limit; i++) {
        struct file_unit *file_unit = trial->contents->units[i];
        if (is_in(trial, i, group, STATE_MISFITS) && file_unit_has_kernels(file_unit))
            unit_each_kernel(&file_unit->unit, add_kernel, &sample);
    }
}

static void conclude(struct file_verdict *verdict, enum verdict_kind kind,
                     struct file_unit *deciding_unit)
{
    verdict->kind = kind;
    verdict->deciding_unit = deciding_unit;
}

static void conclude_fitting(const struct trial *trial, struct file_unit *fitting,
                             struct file_verdict *verdict)
{
    conclude(verdict, find_anywhere(trial, STATE_MISFITS) ? VERDICT_SPECIALISED : VERDICT_OK,
             fitting);
    if (verdict->kind == VERDICT_SPECIALISED) {
        name_kernels(trial, (struct group){false, ANY_SPAN}, KERNELS_OF_SPECIALISED, verdict);
        name_kernels(trial, (struct group){true, ANY_SPAN}, KERNELS_OF_SPECIALISED, verdict);
    }
}

static void conclude_failing(struct trial *trial, struct file_unit *misfit,
                             struct file_verdict *verdict)
{
    if (find_anywhere(trial, STATE_FITS))
        conclude(verdict, VERDICT_LIKELY_FAIL, misfit);
    else if (find_anywhere(trial, STATE_OPAQUE))
        conclude(verdict, VERDICT_UNKNOWN, find_anywhere(trial, STATE_OPAQUE));
    else
        conclude(verdict, VERDICT_FAIL, misfit);
}

/* The baseline is the units whose cubins span the most generations. False if there is none. */
static bool judge_baseline(struct trial *trial, struct file_verdict *verdict)
{
    for (unsigned span = SPAN_LIMIT + 1; span--;) {
        struct group baseline = {false, span};
        struct file_unit *fitting = find(trial, baseline, STATE_FITS);
        struct file_unit *misfit = find(trial, baseline, STATE_MISFITS);
        struct file_unit *opaque = find(trial, baseline, STATE_OPAQUE);
        if (fitting && misfit) {
            conclude(verdict, VERDICT_PARTIAL, misfit);
            name_kernels(trial, baseline, KERNELS_OF_PARTIAL, verdict);
        } else if (opaque && !misfit) {
            conclude(verdict, VERDICT_UNKNOWN, opaque);
        } else if (fitting) {
            conclude_fitting(trial, fitting, verdict);
        } else if (misfit) {
            if (!find_anywhere(trial, STATE_FITS))
                widen(trial, SCAN_ALL);
            conclude_failing(trial, misfit, verdict);
        } else {
            continue;
        }
        return true;
    }
    return false;
}

/* A program that loads code itself picks among what it has, so one fit is enough. */
static void judge_elsewhere(struct trial *trial, struct file_verdict *verdict)
{
    struct file_unit *file_unit = find_anywhere(trial, STATE_FITS);
    if (!file_unit) {
        widen(trial, SCAN_ALL);
        file_unit = find_anywhere(trial, STATE_FITS);
    }
    if (file_unit)
        conclude_fitting(trial, file_unit, verdict);
    else if ((file_unit = find_anywhere(trial, STATE_MISFITS)))
        conclude_failing(trial, file_unit, verdict);
    else if ((file_unit = find_anywhere(trial, STATE_OPAQUE)) ||
             (file_unit = find_anywhere(trial, STATE_LTO)))
        conclude(verdict, VERDICT_UNKNOWN, file_unit);
}

static void count(const struct trial *trial, struct file_verdict *verdict)
{
    for (size_t i = 0; i < trial->judged; i++) {
        struct file_unit *file_unit = trial->contents->units[i];
        const struct unit_fit *fit_result = &trial->unit_fits[i];
        verdict->units += trial->states[i] != STATE_ASIDE;
        verdict->misfits += trial->states[i] == STATE_MISFITS;
        if (trial->states[i] == STATE_FITS && !verdict->needs_jit && fit_result->image &&
            fit_result->image->kind == IMAGE_PTX &&
            (file_unit->place != PLACE_ELSEWHERE || file_unit == verdict->deciding_unit))
            verdict->needs_jit = file_unit_has_kernels(file_unit);
        if (file_unit == verdict->deciding_unit)
            verdict->certain = fit_result->certain;
    }
    for (size_t i = 0; i < trial->judged && verdict->kind != VERDICT_DAMAGED; i++) {
        if (trial->states[i] == STATE_DAMAGED)
            conclude(verdict, VERDICT_DAMAGED, trial->contents->units[i]);
    }
}

void file_verdict_init(struct file_units *contents, const struct device *device,
                       struct file_verdict *ret)
{
    *ret = (struct file_verdict){.certain = true};
    struct trial trial = {.contents = contents, .device = device};
    widen(&trial, SCAN_SECTIONS | SCAN_DATA);
    apply_relinking(&trial);
    if (!judge_baseline(&trial, ret))
        judge_elsewhere(&trial, ret);
    trial.keep_empty = true;
    if (ret->kind == VERDICT_NO_CODE)
        judge_baseline(&trial, ret);
    count(&trial, ret);
    if (ret->kind == VERDICT_FAIL && !ret->certain)
        ret->kind = VERDICT_LIKELY_FAIL;
    enum keeping keep = verdict_fails(ret->kind) ? KEEP_BYTES : KEEP_HEADERS;
    if (ret->deciding_unit && ret->deciding_unit->keep < keep)
        ret->deciding_unit->keep = keep;
    free(trial.unit_fits);
    free(trial.states);
}

void file_verdict_deinit(struct file_verdict *verdict)
{
    for (size_t i = 0; i < verdict->kernel_count; i++)
        free(verdict->kernels[i]);
    free(verdict->kernels);
    *verdict = (struct file_verdict){0};
}
