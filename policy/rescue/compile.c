#include "policy/rescue/compile.h"

#include "base/string.h"
#include "policy/rescue/ptx_edit.h"

enum {
    FIRST_WITH_THREAD_SCHEDULING = 70,
    OLD_PARAMETER_LIMIT = 4096,
    /* Two passes are usual. A syntax error ends a pass early, so each costs one more. */
    PASS_LIMIT = 32,
};

/*
 * This kernel is appended for the checking passes. It never compiles, so the compiler lists every
 * error in the text and spends no time on generating code.
 */
static const char sentinel[] = ".entry kimgshim_canary() { .reg .b32 %r; add.u32 %r, %r; }\n";

struct compilation {
    struct ptx_outline outline;
    struct loss_reason *reasons; /* one per function */
    enum cut *cuts;
    struct ptx_edit edit;
    struct rescue_result *result;
    bool any_rejected;
};

static struct loss_reason reason_of(enum loss_kind loss, struct ptx_token instruction)
{
    struct loss_reason reason = {.kind = loss};
    if (instruction.length)
        string_copy(reason.instruction, sizeof reason.instruction, instruction.text,
                    instruction.length);
    return reason;
}

/* A function that uses a lost function is lost too. */
static bool spread_loss(void *context, size_t from, size_t user)
{
    struct compilation *work = context;
    if (!work->reasons[from].kind || work->reasons[user].kind)
        return false;
    work->reasons[user] = work->reasons[from];
    work->cuts[user] = CUT_BODY;
    return true;
}

static void lose(struct compilation *work, size_t index, struct loss_reason reason, enum cut cut)
{
    if (work->reasons[index].kind)
        return;
    work->reasons[index] = reason;
    work->cuts[index] = cut;
}

struct compiler_error {
    size_t line; /* 0 if it names none */
    struct cursor message;
};

/* Reads the next "ptxas FILE, line 12; error   : MESSAGE". The driver uses the same form. */
static bool next_error(struct cursor *log, struct compiler_error *ret)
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

static void copy_message(struct loss_reason *reason, const struct compiler_error *error)
{
    string_copy(reason->message, sizeof reason->message, (const char *)error->message.bytes,
                error->message.size);
}

/* Cuts the functions on the error's line. Returns false if that changes nothing. */
static bool cut_functions_at(struct compilation *work, const struct compiler_error *error,
                             const enum cut *tried)
{
    bool progress = false;
    for (size_t i = 0; i < work->outline.function_count; i++) {
        const struct ptx_function *function = &work->outline.functions[i];
        if (!function->has_body || error->line < function->first_line ||
            error->line > function->last_line)
            continue;
        if (!work->reasons[i].kind) {
            struct loss_reason reason =
                reason_of(LOSS_REJECTED, ptx_instruction_at(&work->outline, function, error->line));
            copy_message(&reason, error);
            lose(work, i, reason, CUT_BODY);
        } else if (tried[i] == CUT_BODY && function->is_kernel) {
            work->cuts[i] = CUT_PARAMETERS;
        }
        progress |= work->cuts[i] != tried[i];
    }
    return progress;
}

/* Returns whether another pass is needed; sets a refusal if none would help. */
static bool read_log(struct compilation *work, const char *messages, enum cut *tried)
{
    memcpy(tried, work->cuts, work->outline.function_count * sizeof *tried);
    struct cursor log = cursor_of_string(messages);
    struct loss_reason unfixable = {0};
    bool progress = false, reached_end = false;
    for (struct compiler_error error; next_error(&log, &error);) {
        if (error.line > work->outline.line_count) {
            reached_end = true;
        } else if (cut_functions_at(work, &error, tried)) {
            progress = work->any_rejected = true;
        } else if (!unfixable.kind && (error.line || !reached_end)) {
            unfixable.kind = LOSS_REJECTED;
            copy_message(&unfixable, &error);
        }
    }
    if (!progress && unfixable.kind) {
        work->result->reason = unfixable;
        work->result->plan.refusal = REFUSAL_COMPILER;
    }
    return progress;
}

static bool cut_what_is_rejected(struct compilation *work, const struct compiler *compiler)
{
    enum cut *tried = calloc(work->outline.function_count + 1, sizeof *tried);
    bool again = true, possible = tried != NULL;
    work->edit.appendix = sentinel;
    for (int pass = 0; possible && again && pass < PASS_LIMIT; pass++) {
        AUTO(blob) text;
        possible = ptx_edit(&work->outline, &work->edit, &text);
        AUTO_FREE char *messages =
            possible ? compiler->check(compiler->context, text.data, work->edit.target) : NULL;
        work->result->checked = messages != NULL;
        again = messages && read_log(work, messages, tried);
        possible &= ptx_outline_spread(&work->outline, spread_loss, work);
    }
    work->edit.appendix = NULL;
    if (again)
        work->result->plan.refusal = REFUSAL_COMPILER;
    free(tried);
    return possible;
}

/* Whether the PTX assumes independent thread scheduling, and the new target lacks it. */
static bool loses_thread_scheduling(const struct compilation *work)
{
    return work->outline.header.target.number >= FIRST_WITH_THREAD_SCHEDULING &&
           work->edit.target.number < FIRST_WITH_THREAD_SCHEDULING;
}

static void cut_long_parameter_lists(struct compilation *work)
{
    for (size_t i = 0; loses_thread_scheduling(work) && i < work->outline.function_count; i++) {
        const struct ptx_function *function = &work->outline.functions[i];
        if (function->is_kernel && function->parameter_bytes > OLD_PARAMETER_LIMIT)
            lose(work, i, (struct loss_reason){.kind = LOSS_PARAMETERS}, CUT_PARAMETERS);
    }
}

/* Cuts the functions that compile but may compute wrong results on this GPU. */
static bool cut_what_is_unsafe(struct compilation *work, unsigned allowances)
{
    /* Nothing can have been compiled out for another GPU if the PTX is for this very one. */
    bool for_other_gpu = work->outline.header.target.number != work->result->arch;
    for (size_t i = 0; i < work->outline.function_count; i++) {
        const struct ptx_function *function = &work->outline.functions[i];
        bool idle = for_other_gpu && function->is_kernel && !(function->effects & EFFECT_VISIBLE);
        if (idle && (function->effects & EFFECT_PRINT))
            lose(work, i, (struct loss_reason){.kind = LOSS_PRINT_ONLY}, CUT_BODY);
        else if (idle && !(allowances & ALLOW_EMPTY))
            lose(work, i, (struct loss_reason){.kind = LOSS_EMPTY}, CUT_BODY);
        if (function->warp_sync.length && loses_thread_scheduling(work) &&
            !(allowances & ALLOW_WARP_SYNC))
            lose(work, i, reason_of(LOSS_WARP_SYNC, function->warp_sync), CUT_BODY);
    }
    return ptx_outline_spread(&work->outline, spread_loss, work);
}

static int by_symbol(const void *left, const void *right)
{
    return strcmp(((const struct kernel_result *)left)->symbol,
                  ((const struct kernel_result *)right)->symbol);
}

/* Returns false if memory ran out. */
static bool list_kernels(const struct compilation *work)
{
    struct rescue_result *result = work->result;
    result->kernels = calloc(work->outline.function_count + 1, sizeof *result->kernels);
    if (!result->kernels)
        return false;
    bool any_empty = false;
    for (size_t i = 0; i < work->outline.function_count; i++) {
        const struct ptx_function *function = &work->outline.functions[i];
        if (!function->is_kernel || !function->has_body)
            continue;
        char *symbol = strndup(function->name.text, function->name.length);
        if (!symbol)
            return false;
        result->kernels[result->kernel_count++] = (struct kernel_result){symbol, work->reasons[i]};
        result->saved_count += !work->reasons[i].kind;
        any_empty |= work->reasons[i].kind == LOSS_EMPTY;
    }
    qsort(result->kernels, result->kernel_count, sizeof *result->kernels, by_symbol);
    /* CUB asks an empty kernel for its attributes, so a unit with one has to load. */
    if (result->kernel_count && !result->saved_count && !any_empty && !result->plan.refusal)
        result->plan.refusal = REFUSAL_NOTHING_SAVED;
    return true;
}

/* If lowering .version lost kernels, tries a ptxas that can read the original version instead. */
static bool try_assembling(struct compilation *work, const struct device *device,
                           unsigned allowances, const struct compiler *compiler)
{
    struct rescue_result *result = work->result;
    if (result->plan.method != RESCUE_VERSION || !compiler->assemble || device->jit_forced ||
        !(work->any_rejected || result->plan.refusal))
        return false;
    struct compilation fresh = *work;
    size_t count = work->outline.function_count + 1;
    fresh.reasons = calloc(count, sizeof *fresh.reasons);
    fresh.cuts = calloc(count, sizeof *fresh.cuts);
    fresh.edit = (struct ptx_edit){work->outline.header.isa, work->edit.target, fresh.cuts, NULL};
    struct arch real = {device->arch, work->edit.target.suffix};
    AUTO(blob) text = {0};
    bool done =
        fresh.reasons && fresh.cuts && cut_what_is_unsafe(&fresh, allowances) &&
        ptx_edit(&fresh.outline, &fresh.edit, &text) &&
        compiler->assemble(compiler->context, text.data, real, result->options.data, &result->code);
    if (done) {
        memcpy(work->reasons, fresh.reasons, count * sizeof *fresh.reasons);
        result->plan.method = RESCUE_PTXAS;
        result->plan.refusal = REFUSAL_NONE;
        result->to = (struct image){.kind = IMAGE_CUBIN, .arch = real};
    }
    free(fresh.reasons);
    free(fresh.cuts);
    return done;
}

static bool compile_outline(struct compilation *work, const struct device *device,
                            unsigned allowances, const struct compiler *compiler)
{
    struct rescue_result *result = work->result;
    const struct ptx_outline *outline = &work->outline;
    /* The text's own target counts, because some fat binary entries name a higher one. */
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

    work->reasons = calloc(outline->function_count + 1, sizeof *work->reasons);
    work->cuts = calloc(outline->function_count + 1, sizeof *work->cuts);
    work->edit = (struct ptx_edit){result->to.isa, result->to.arch, work->cuts, NULL};
    if (!work->reasons || !work->cuts)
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

struct rescue_result rescue_placeholder(struct rescue_plan plan, const struct device *device)
{
    struct rescue_result result = rescue_result_of_plan(plan, device);
    if (!plan.method)
        return result;
    result.to = (struct image){.kind = IMAGE_PTX, .arch = {device->arch, 0}, .isa = plan.isa};
    char *text = NULL;
    if (plan.method != RESCUE_UNPACK)
        text = string_printf(".version %u.%u\n.target sm_%u\n.address_size 64\n",
                             VERSION_MAJOR(plan.isa), VERSION_MINOR(plan.isa), device->arch);
    if (text)
        result.code = (struct blob){cursor_of_string(text), text};
    else
        result.plan.method = RESCUE_NONE;
    return result;
}

void rescue_refuse_losses(struct rescue_result *result)
{
    for (size_t i = 0; result->plan.method && i < result->kernel_count; i++) {
        /* CUB puts an empty kernel into every unit and never launches it, so a trap is harmless. */
        enum loss_kind kind = result->kernels[i].reason.kind;
        if (kind && kind != LOSS_EMPTY) {
            result->reason = result->kernels[i].reason;
            result->plan = rescue_refuse(result->plan, REFUSAL_UNNAMED_LAUNCHES);
        }
    }
}

void rescue_compile(const struct unit *unit, const struct device *device, struct rescue_plan plan,
                    unsigned allowances, const struct compiler *compiler, struct rescue_result *ret)
{
    *ret = rescue_result_of_plan(plan, device);
    if (!plan.method)
        return;
    AUTO(blob) original;
    struct compilation work = {.result = ret};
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
    free(work.reasons);
    free(work.cuts);
    ptx_outline_deinit(&work.outline);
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
