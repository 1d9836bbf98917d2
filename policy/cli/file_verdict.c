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
    struct contents *contents;
    const struct device *device;
    struct judgement *judgements;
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

static enum state state_of(const struct held *held, struct judgement judgement)
{
    if (judgement.cause == CAUSE_IMAGE_CORRUPT)
        return STATE_DAMAGED;
    if (held->spent || held->unit.image_count == 0)
        return STATE_ASIDE;
    if (judgement.cause != CAUSE_NONE)
        return STATE_MISFITS;
    if (judgement.image)
        return STATE_FITS;
    return has_kind(&held->unit, IMAGE_UNKNOWN) ? STATE_OPAQUE : STATE_LTO;
}

static struct judgement judge(struct trial *trial, struct held *held)
{
    struct judgement judgement = fit_unit(&held->unit, trial->device);
    bool elsewhere = held->place == PLACE_ELSEWHERE;
    if (!judgement.image || held->spent ||
        (elsewhere && trial->inspected_elsewhere >= ELSEWHERE_INSPECTED))
        return judgement;
    held_inspect(held, judgement.image);
    judgement = fit_unit(&held->unit, trial->device);
    trial->inspected_elsewhere += elsewhere && judgement.cause == CAUSE_NONE;
    return judgement;
}

static void widen(struct trial *trial, unsigned scope)
{
    contents_read(trial->contents, scope);
    size_t count = trial->contents->count;
    trial->judgements = must(realloc(trial->judgements, (count + 1) * sizeof *trial->judgements));
    trial->states = must(realloc(trial->states, (count + 1) * sizeof *trial->states));
    for (; trial->judged < count; trial->judged++) {
        struct held *held = trial->contents->units[trial->judged];
        trial->judgements[trial->judged] = judge(trial, held);
        trial->states[trial->judged] = state_of(held, trial->judgements[trial->judged]);
    }
}

static bool remember_symbol(void *context, const char *name, size_t length)
{
    struct symbol **symbols = context, *symbol;
    HASH_FIND(hh, *symbols, name, length, symbol);
    if (!symbol) {
        symbol = must(calloc(1, sizeof *symbol + length));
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
        const struct held *part = trial->contents->units[i];
        const struct image *image = trial->judgements[i].image;
        if (part->spent && image)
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
        struct held *held = trial->contents->units[i];
        if (held->place == PLACE_FATBIN && held->span > span && held_has_kernels(held))
            span = held->span;
    }
    return span;
}

/* With no linked cubin for the GPU, the driver links the relocatable code again if all of it fits.
 */
static void apply_relinking(struct trial *trial)
{
    const struct judgement *part = NULL;
    for (size_t i = 0; i < trial->judged; i++) {
        if (!trial->contents->units[i]->spent)
            continue;
        if (trial->judgements[i].cause != CAUSE_NONE)
            return;
        if (!part || (trial->judgements[i].image && trial->judgements[i].image->kind == IMAGE_PTX))
            part = &trial->judgements[i];
    }
    /* No other unit is worth unpacking all the relocatable code for. */
    unsigned baseline = part ? widest_span(trial) : 0;
    struct link link = {0};
    for (size_t i = 0; part && i < trial->judged; i++) {
        const struct held *held = trial->contents->units[i];
        enum cause cause = trial->judgements[i].cause;
        if (held->place == PLACE_FATBIN && (cause_is_arch(cause) || cause == CAUSE_JIT_FORCED) &&
            !has_kind(&held->unit, IMAGE_PTX) && held->span >= baseline &&
            came_from_link(trial, &held->unit, &link)) {
            trial->states[i] = STATE_FITS;
            trial->judgements[i] = *part;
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
    const struct held *held = trial->contents->units[i];
    return trial->states[i] == state && (held->place == PLACE_ELSEWHERE) == group.elsewhere &&
           (group.span == ANY_SPAN || held->span == group.span);
}

/* The first such unit that has kernels. Asking that of every unit would unpack the whole file. */
static struct held *find(const struct trial *trial, struct group group, enum state state)
{
    for (size_t i = 0; i < trial->judged; i++) {
        struct held *held = trial->contents->units[i];
        if (is_in(trial, i, group, state) &&
            ((trial->keep_empty && !held->linked) || held_has_kernels(held)))
            return held;
    }
    return NULL;
}

static struct held *find_anywhere(const struct trial *trial, enum state state)
{
    struct held *held = find(trial, (struct group){false, ANY_SPAN}, state);
    return held ? held : find(trial, (struct group){true, ANY_SPAN}, state);
}

struct sample {
    struct verdict *verdict;
    size_t limit;
};

static bool add_kernel(void *context, const char *symbol, size_t length)
{
    struct sample *sample = context;
    struct verdict *verdict = sample->verdict;
    MUST_GROW(verdict->kernels, verdict->kernel_count);
    verdict->kernels[verdict->kernel_count++] = must(strndup(symbol, length));
    return verdict->kernel_count < sample->limit;
}

static void name_kernels(const struct trial *trial, struct group group, size_t limit,
                         struct verdict *verdict)
{
    struct sample sample = {verdict, limit};
    for (size_t i = 0; i < trial->judged && verdict->kernel_count < limit; i++) {
        struct held *held = trial->contents->units[i];
        if (is_in(trial, i, group, STATE_MISFITS) && held_has_kernels(held))
            unit_each_kernel(&held->unit, add_kernel, &sample);
    }
}

static void conclude(struct verdict *verdict, enum verdict_kind kind, struct held *exhibit)
{
    verdict->kind = kind;
    verdict->exhibit = exhibit;
}

static void conclude_fitting(const struct trial *trial, struct held *fitting,
                             struct verdict *verdict)
{
    conclude(verdict, find_anywhere(trial, STATE_MISFITS) ? VERDICT_SPECIALISED : VERDICT_OK,
             fitting);
    if (verdict->kind == VERDICT_SPECIALISED) {
        name_kernels(trial, (struct group){false, ANY_SPAN}, KERNELS_OF_SPECIALISED, verdict);
        name_kernels(trial, (struct group){true, ANY_SPAN}, KERNELS_OF_SPECIALISED, verdict);
    }
}

static void conclude_failing(struct trial *trial, struct held *misfit, struct verdict *verdict)
{
    if (find_anywhere(trial, STATE_FITS))
        conclude(verdict, VERDICT_LIKELY_FAIL, misfit);
    else if (find_anywhere(trial, STATE_OPAQUE))
        conclude(verdict, VERDICT_UNKNOWN, find_anywhere(trial, STATE_OPAQUE));
    else
        conclude(verdict, VERDICT_FAIL, misfit);
}

/* The baseline is the units whose cubins span the most generations. False if there is none. */
static bool judge_baseline(struct trial *trial, struct verdict *verdict)
{
    for (unsigned span = SPAN_LIMIT + 1; span--;) {
        struct group baseline = {false, span};
        struct held *fitting = find(trial, baseline, STATE_FITS);
        struct held *misfit = find(trial, baseline, STATE_MISFITS);
        struct held *opaque = find(trial, baseline, STATE_OPAQUE);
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
static void judge_elsewhere(struct trial *trial, struct verdict *verdict)
{
    struct held *held = find_anywhere(trial, STATE_FITS);
    if (!held) {
        widen(trial, SCAN_ALL);
        held = find_anywhere(trial, STATE_FITS);
    }
    if (held)
        conclude_fitting(trial, held, verdict);
    else if ((held = find_anywhere(trial, STATE_MISFITS)))
        conclude_failing(trial, held, verdict);
    else if ((held = find_anywhere(trial, STATE_OPAQUE)) ||
             (held = find_anywhere(trial, STATE_LTO)))
        conclude(verdict, VERDICT_UNKNOWN, held);
}

static void count(const struct trial *trial, struct verdict *verdict)
{
    for (size_t i = 0; i < trial->judged; i++) {
        struct held *held = trial->contents->units[i];
        const struct judgement *judgement = &trial->judgements[i];
        verdict->units += trial->states[i] != STATE_ASIDE;
        verdict->misfits += trial->states[i] == STATE_MISFITS;
        if (trial->states[i] == STATE_FITS && !verdict->needs_jit && judgement->image &&
            judgement->image->kind == IMAGE_PTX &&
            (held->place != PLACE_ELSEWHERE || held == verdict->exhibit))
            verdict->needs_jit = held_has_kernels(held);
        if (held == verdict->exhibit)
            verdict->certain = judgement->certain;
    }
    for (size_t i = 0; i < trial->judged && verdict->kind != VERDICT_DAMAGED; i++) {
        if (trial->states[i] == STATE_DAMAGED)
            conclude(verdict, VERDICT_DAMAGED, trial->contents->units[i]);
    }
}

void verdict_init(struct contents *contents, const struct device *device, struct verdict *ret)
{
    *ret = (struct verdict){.certain = true};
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
    if (ret->exhibit && ret->exhibit->keep < keep)
        ret->exhibit->keep = keep;
    free(trial.judgements);
    free(trial.states);
}

void verdict_deinit(struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->kernel_count; i++)
        free(verdict->kernels[i]);
    free(verdict->kernels);
    *verdict = (struct verdict){0};
}
