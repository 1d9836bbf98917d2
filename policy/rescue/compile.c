#include "policy/rescue/compile.h"

#include "base/files.h"
#include "policy/rescue/ptx_edit.h"

#include <stdlib.h>

enum {
    FIRST_WITH_THREAD_SCHEDULING = 70,
    OLD_PARAMETER_LIMIT = 4096,
    /* Two passes are usual. A syntax error ends a pass early, so each costs one more. */
    PASS_LIMIT = 32,
};

/* Never compiles, so the compiler lists every error of the text and generates no code. */
static const char canary[] = ".entry kimgshim_canary() { .reg .b32 %r; add.u32 %r, %r; }\n";

struct work {
    struct ptx_outline outline;
    struct loss_reason *obstacles; /* one per function */
    enum cut *cuts;
    struct ptx_edit edit;
    struct rescue_result *result;
    bool any_rejected;
};

static struct loss_reason obstacle_of(enum loss_kind loss, struct ptx_token instruction)
{
    struct loss_reason obstacle = {.loss = loss};
    if (instruction.length)
        string_copy(obstacle.instruction, sizeof obstacle.instruction, instruction.text,
                    instruction.length);
    return obstacle;
}

static bool pass_obstacle(void *context, size_t from, size_t user)
{
    struct work *work = context;
    if (!work->obstacles[from].loss || work->obstacles[user].loss)
        return false;
    work->obstacles[user] = work->obstacles[from];
    work->cuts[user] = CUT_BODY;
    return true;
}

static void lose(struct work *work, size_t index, struct loss_reason obstacle, enum cut cut)
{
    if (work->obstacles[index].loss)
        return;
    work->obstacles[index] = obstacle;
    work->cuts[index] = cut;
}

struct complaint {
    size_t line; /* 0 if it names none */
    struct cursor message;
};

/* "ptxas FILE, line 12; error   : MESSAGE", from ptxas and from the driver alike. */
static bool next_complaint(struct cursor *log, struct complaint *ret)
{
    while (cursor_left(log)) {
        size_t start = log->pos;
        bool ended = cursor_find(log, "\n");
        if (!ended)
            cursor_seek(log, log->size);
        struct cursor line = cursor_slice(*log, start, log->pos - start - ended);
        ret->line = 0;
        if (cursor_find(&line, ", line ")) {
            while (cursor_left(&line) && line.bytes[line.pos] >= '0' && line.bytes[line.pos] <= '9')
                ret->line = ret->line * 10 + (cursor_u8(&line) - '0');
            if (!cursor_accept(&line, "; error") && !cursor_accept(&line, "; fatal"))
                continue;
            cursor_find(&line, ": ");
        } else if (!cursor_left(&line) || cursor_find(&line, "warning") ||
                   cursor_find(&line, "aborted due to errors")) {
            continue;
        }
        ret->message = cursor_slice(line, line.pos, cursor_left(&line));
        return true;
    }
    return false;
}

static void quote(struct loss_reason *obstacle, const struct complaint *complaint)
{
    string_copy(obstacle->message, sizeof obstacle->message, (const char *)complaint->message.bytes,
                complaint->message.size);
}

/* Cuts the functions on the complaint's line. False if that changes nothing. */
static bool blame(struct work *work, const struct complaint *complaint, const enum cut *tried)
{
    bool progress = false;
    for (size_t i = 0; i < work->outline.function_count; i++) {
        const struct ptx_function *function = &work->outline.functions[i];
        if (!function->has_body || complaint->line < function->first_line ||
            complaint->line > function->last_line)
            continue;
        if (!work->obstacles[i].loss) {
            struct loss_reason obstacle = obstacle_of(
                LOSS_REJECTED, ptx_instruction_at(&work->outline, function, complaint->line));
            quote(&obstacle, complaint);
            lose(work, i, obstacle, CUT_BODY);
        } else if (tried[i] == CUT_BODY && function->is_kernel) {
            work->cuts[i] = CUT_PARAMETERS;
        }
        progress |= work->cuts[i] != tried[i];
    }
    return progress;
}

/* Returns whether another pass is needed; sets a refusal if none would help. */
static bool read_log(struct work *work, const char *messages, enum cut *tried)
{
    memcpy(tried, work->cuts, work->outline.function_count * sizeof *tried);
    struct cursor log = cursor_over(messages, strlen(messages));
    struct loss_reason stubborn = {0};
    bool progress = false, reached_end = false;
    for (struct complaint complaint; next_complaint(&log, &complaint);) {
        if (complaint.line > work->outline.line_count) {
            reached_end = true;
        } else if (blame(work, &complaint, tried)) {
            progress = work->any_rejected = true;
        } else if (!stubborn.loss && (complaint.line || !reached_end)) {
            stubborn.loss = LOSS_REJECTED;
            quote(&stubborn, &complaint);
        }
    }
    if (!progress && stubborn.loss) {
        work->result->obstacle = stubborn;
        work->result->plan.refusal = REFUSAL_COMPILER;
    }
    return progress;
}

static bool cut_what_is_rejected(struct work *work, const struct compiler *compiler)
{
    enum cut *tried = calloc(work->outline.function_count + 1, sizeof *tried);
    bool again = true, possible = tried != NULL;
    work->edit.appendix = canary;
    for (int pass = 0; possible && again && pass < PASS_LIMIT; pass++) {
        struct blob text;
        possible = ptx_edit(&work->outline, &work->edit, &text);
        char *messages =
            possible ? compiler->check(compiler->context, text.data, work->edit.target) : NULL;
        work->result->checked = messages != NULL;
        again = messages && read_log(work, messages, tried);
        possible &= ptx_outline_spread(&work->outline, pass_obstacle, work);
        free(messages);
        blob_deinit(&text);
    }
    work->edit.appendix = NULL;
    if (again)
        work->result->plan.refusal = REFUSAL_COMPILER;
    free(tried);
    return possible;
}

static bool crosses_into_lockstep(const struct work *work)
{
    return work->outline.header.target.number >= FIRST_WITH_THREAD_SCHEDULING &&
           work->edit.target.number < FIRST_WITH_THREAD_SCHEDULING;
}

static void cut_long_parameter_lists(struct work *work)
{
    for (size_t i = 0; crosses_into_lockstep(work) && i < work->outline.function_count; i++) {
        const struct ptx_function *function = &work->outline.functions[i];
        if (function->is_kernel && function->parameter_bytes > OLD_PARAMETER_LIMIT)
            lose(work, i, (struct loss_reason){.loss = LOSS_PARAMETERS}, CUT_PARAMETERS);
    }
}

/* What compiles and may still be wrong. */
static bool cut_what_is_unsafe(struct work *work, unsigned allowances)
{
    /* Nothing can have been compiled out for another GPU if the PTX is for this very one. */
    bool for_other_gpu = work->outline.header.target.number != work->result->arch;
    for (size_t i = 0; i < work->outline.function_count; i++) {
        const struct ptx_function *function = &work->outline.functions[i];
        bool idle = for_other_gpu && function->is_kernel && !(function->effects & EFFECT_VISIBLE);
        if (idle && (function->effects & EFFECT_PRINT))
            lose(work, i, (struct loss_reason){.loss = LOSS_PRINT_ONLY}, CUT_BODY);
        else if (idle && !(allowances & ALLOW_EMPTY))
            lose(work, i, (struct loss_reason){.loss = LOSS_EMPTY}, CUT_BODY);
        if (function->warp_sync.length && crosses_into_lockstep(work) &&
            !(allowances & ALLOW_WARP_SYNC))
            lose(work, i, obstacle_of(LOSS_WARP_SYNC, function->warp_sync), CUT_BODY);
    }
    return ptx_outline_spread(&work->outline, pass_obstacle, work);
}

static int by_symbol(const void *left, const void *right)
{
    return strcmp(((const struct kernel_result *)left)->symbol,
                  ((const struct kernel_result *)right)->symbol);
}

static bool list_kernels(const struct work *work)
{
    struct rescue_result *result = work->result;
    result->kernels = calloc(work->outline.function_count + 1, sizeof *result->kernels);
    bool any_idle = false;
    for (size_t i = 0; result->kernels && i < work->outline.function_count; i++) {
        const struct ptx_function *function = &work->outline.functions[i];
        if (!function->is_kernel || !function->has_body)
            continue;
        char *symbol = strndup(function->name.text, function->name.length);
        if (!symbol)
            break;
        result->kernels[result->kernel_count++] =
            (struct kernel_result){symbol, work->obstacles[i]};
        result->saved_count += !work->obstacles[i].loss;
        any_idle |= work->obstacles[i].loss == LOSS_EMPTY;
    }
    if (!result->kernels)
        return false;
    qsort(result->kernels, result->kernel_count, sizeof *result->kernels, by_symbol);
    /* CUB asks an empty kernel for its attributes, so a unit with one has to load. */
    if (result->kernel_count && !result->saved_count && !any_idle && !result->plan.refusal)
        result->plan.refusal = REFUSAL_NOTHING_SAVED;
    size_t expected = 0;
    for (size_t i = 0; i < work->outline.function_count; i++)
        expected += work->outline.functions[i].is_kernel && work->outline.functions[i].has_body;
    return expected == result->kernel_count;
}

/* A newer compiler loses no kernel, so it is milder than a lower version that does. */
static bool try_assembling(struct work *work, const struct device *device, unsigned allowances,
                           const struct compiler *compiler)
{
    struct rescue_result *result = work->result;
    if (result->plan.method != RESCUE_VERSION || !compiler->assemble || device->jit_forced ||
        !(work->any_rejected || result->plan.refusal))
        return false;
    struct work fresh = *work;
    size_t count = work->outline.function_count + 1;
    fresh.obstacles = calloc(count, sizeof *fresh.obstacles);
    fresh.cuts = calloc(count, sizeof *fresh.cuts);
    fresh.edit = (struct ptx_edit){work->outline.header.isa, work->edit.target, fresh.cuts, NULL};
    struct arch real = {device->arch, work->edit.target.suffix};
    struct blob text = {0};
    bool done =
        fresh.obstacles && fresh.cuts && cut_what_is_unsafe(&fresh, allowances) &&
        ptx_edit(&fresh.outline, &fresh.edit, &text) &&
        compiler->assemble(compiler->context, text.data, real, result->options.data, &result->code);
    if (done) {
        memcpy(work->obstacles, fresh.obstacles, count * sizeof *fresh.obstacles);
        result->plan.method = RESCUE_PTXAS;
        result->plan.refusal = REFUSAL_NONE;
        result->to = (struct image){.kind = IMAGE_CUBIN, .arch = real};
    }
    blob_deinit(&text);
    free(fresh.obstacles);
    free(fresh.cuts);
    return done;
}

static bool compile_outline(struct work *work, const struct device *device, unsigned allowances,
                            const struct compiler *compiler)
{
    struct rescue_result *result = work->result;
    const struct ptx_outline *outline = &work->outline;
    /* The text has the last word: some entries' headers name a higher target than it does. */
    result->from.arch = outline->header.target;
    result->from.isa = outline->header.isa;
    result->to = result->from;
    result->to.isa = result->plan.isa;
    if (result->to.arch.number > device->arch)
        result->to.arch = (struct arch){.number = device->arch};
    if (result->from.arch.suffix != result->to.arch.suffix)
        result->plan.refusal = REFUSAL_SUFFIX;
    else if (outline->launches_kernels)
        result->plan.refusal = REFUSAL_DEVICE_LAUNCH;
    else if (outline->unresolved.length)
        result->plan.refusal = REFUSAL_RELOCATABLE;
    if (result->plan.refusal)
        return true;

    work->obstacles = calloc(outline->function_count + 1, sizeof *work->obstacles);
    work->cuts = calloc(outline->function_count + 1, sizeof *work->cuts);
    work->edit = (struct ptx_edit){result->to.isa, result->to.arch, work->cuts, NULL};
    if (!work->obstacles || !work->cuts)
        return false;
    cut_long_parameter_lists(work);
    if (!cut_what_is_rejected(work, compiler))
        return false;
    if (try_assembling(work, device, allowances, compiler))
        return list_kernels(work);
    return cut_what_is_unsafe(work, allowances) && list_kernels(work) &&
           ptx_edit(outline, &work->edit, &result->code);
}

struct rescue_result rescue_result_of_plan(struct rescue_plan plan, const struct device *device)
{
    struct rescue_result result = {.plan = plan, .arch = device->arch};
    if (plan.image)
        result.from = result.to = *plan.image;
    result.plan.image = NULL;
    return result;
}

void rescue_compile(const struct unit *unit, const struct device *device, struct rescue_plan plan,
                    unsigned allowances, const struct compiler *compiler, struct rescue_result *ret)
{
    *ret = rescue_result_of_plan(plan, device);
    if (!plan.method)
        return;
    struct blob original;
    struct work work = {.result = ret};
    bool done = image_unpack(&unit->source, plan.image, &original) == READ_OK;
    if (plan.method == RESCUE_UNPACK) {
        ret->code = original;
        original = (struct blob){0};
    } else {
        done = done &&
               source_load(&unit->source, plan.image->options_offset, plan.image->options_size,
                           &ret->options) == READ_OK &&
               ptx_outline_init(original.data, &work.outline) == READ_OK &&
               compile_outline(&work, device, allowances, compiler);
    }
    if (!done)
        ret->plan.refusal = REFUSAL_UNREADABLE;
    if (ret->plan.refusal)
        ret->plan.method = RESCUE_NONE;
    free(work.obstacles);
    free(work.cuts);
    ptx_outline_deinit(&work.outline);
    blob_deinit(&original);
}

void rescue_result_deinit(struct rescue_result *result)
{
    for (size_t i = 0; i < result->kernel_count; i++)
        free(result->kernels[i].symbol);
    free(result->kernels);
    blob_deinit(&result->code);
    blob_deinit(&result->options);
}

const struct kernel_result *rescue_result_kernel(const struct rescue_result *result,
                                                 const char *symbol)
{
    if (!symbol || !result->kernel_count)
        return NULL;
    return bsearch(&(struct kernel_result){.symbol = (char *)symbol}, result->kernels,
                   result->kernel_count, sizeof *result->kernels, by_symbol);
}
