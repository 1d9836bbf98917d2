#include "policy/rescue/compile.h"

#include "base/string.h"
#include "policy/rescue/ptx_outline.h"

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
    const struct device *device;
    unsigned allowances;
    const struct compiler *compiler;
    struct rescue_result *result;
    bool any_rejected;
};

/* A function keeps the first reason for which it was lost. */
static void lose(struct ptx_function *function, enum loss_kind kind, struct ptx_token instruction)
{
    if (function->loss.kind)
        return;
    function->loss.kind = kind;
    function->cut = kind == LOSS_PARAMETERS ? CUT_PARAMETERS : CUT_BODY;
    if (instruction.length)
        string_copy(function->loss.instruction, sizeof function->loss.instruction, instruction.text,
                    instruction.length);
}

struct compiler_error {
    size_t line; /* 0 if it names none */
    struct loss_reason reason;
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
        *ret = (struct compiler_error){.reason.kind = LOSS_REJECTED};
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
        string_copy(ret->reason.message, sizeof ret->reason.message,
                    (const char *)line.bytes + line.pos, cursor_left(&line));
        return true;
    }
    return false;
}

/* Cuts the functions on the error's line. Returns false if that changes nothing. */
static bool cut_functions_at(struct ptx_outline *outline, const struct compiler_error *error)
{
    bool progress = false;
    struct ptx_function *function;
    DL_FOREACH(outline->definitions, function) {
        if (error->line < function->first_line || error->line > function->last_line)
            continue;
        if (!function->loss.kind) {
            lose(function, LOSS_REJECTED, ptx_instruction_at(outline, function, error->line));
            memcpy(function->loss.message, error->reason.message, sizeof error->reason.message);
        } else if (function->checked_cut == CUT_BODY && function->is_kernel) {
            function->cut = CUT_PARAMETERS;
        }
        progress |= function->cut != function->checked_cut;
    }
    return progress;
}

/* Returns whether another pass is needed; sets a refusal if none would help. */
static bool read_log(struct compilation *work, struct ptx_outline *outline, const char *messages)
{
    struct ptx_function *function;
    DL_FOREACH(outline->definitions, function)
        function->checked_cut = function->cut;
    struct cursor log = cursor_of_string(messages);
    struct loss_reason unfixable = {0};
    bool progress = false, reached_end = false;
    for (struct compiler_error error; next_error(&log, &error);) {
        if (error.line > outline->line_count)
            reached_end = true;
        else if (cut_functions_at(outline, &error))
            progress = work->any_rejected = true;
        else if (!unfixable.kind && (error.line || !reached_end))
            unfixable = error.reason;
    }
    if (!progress && unfixable.kind) {
        work->result->reason = unfixable;
        work->result->plan.refusal = REFUSAL_COMPILER;
    }
    return progress;
}

/* Returns false if memory ran out. */
static bool cut_what_is_rejected(struct compilation *work, struct ptx_outline *outline)
{
    struct rescue_result *result = work->result;
    for (int pass = 0; pass < PASS_LIMIT; pass++) {
        AUTO(blob) text;
        if (!ptx_edit(outline, &result->to, sentinel, &text))
            return false;
        AUTO_FREE char *messages =
            work->compiler->check(work->compiler->context, text.data, result->to.arch);
        result->checked = messages != NULL;
        bool again = messages && read_log(work, outline, messages);
        ptx_outline_spread(outline);
        if (!again)
            return true;
    }
    result->plan.refusal = REFUSAL_COMPILER;
    return true;
}

/* Whether the PTX assumes independent thread scheduling, and the new target lacks it. */
static bool loses_thread_scheduling(const struct rescue_result *result)
{
    return result->from.arch.number >= FIRST_WITH_THREAD_SCHEDULING &&
           result->to.arch.number < FIRST_WITH_THREAD_SCHEDULING;
}

static void cut_long_parameter_lists(struct ptx_outline *outline)
{
    struct ptx_function *function;
    DL_FOREACH(outline->definitions, function) {
        if (function->is_kernel && function->parameter_bytes > OLD_PARAMETER_LIMIT)
            lose(function, LOSS_PARAMETERS, (struct ptx_token){0});
    }
}

/* Cuts the functions that compile but may compute wrong results on this GPU. */
static void cut_what_is_unsafe(const struct compilation *work, struct ptx_outline *outline)
{
    /* Nothing can have been compiled out for another GPU if the PTX is for this very one. */
    bool for_other_gpu = outline->header.target.number != work->device->arch;
    struct ptx_function *function;
    DL_FOREACH(outline->definitions, function) {
        bool idle = for_other_gpu && function->is_kernel && !(function->effects & EFFECT_VISIBLE);
        if (idle && (function->effects & EFFECT_PRINT))
            lose(function, LOSS_PRINT_ONLY, (struct ptx_token){0});
        else if (idle && !(work->allowances & ALLOW_EMPTY))
            lose(function, LOSS_EMPTY, (struct ptx_token){0});
        if (function->warp_sync.length && loses_thread_scheduling(work->result) &&
            !(work->allowances & ALLOW_WARP_SYNC))
            lose(function, LOSS_WARP_SYNC, function->warp_sync);
    }
    ptx_outline_spread(outline);
}

static int by_symbol(const void *left, const void *right)
{
    return strcmp(((const struct kernel_result *)left)->symbol,
                  ((const struct kernel_result *)right)->symbol);
}

/* Returns false if memory ran out. */
static bool list_kernels(const struct ptx_outline *outline, struct rescue_result *result)
{
    result->kernels = calloc(HASH_COUNT(outline->functions) + 1, sizeof *result->kernels);
    if (!result->kernels)
        return false;
    bool any_empty = false;
    const struct ptx_function *function;
    DL_FOREACH(outline->definitions, function) {
        if (!function->is_kernel)
            continue;
        char *symbol = strndup(function->name.text, function->name.length);
        if (!symbol)
            return false;
        result->kernels[result->kernel_count++] = (struct kernel_result){symbol, function->loss};
        result->saved_count += !function->loss.kind;
        any_empty |= function->loss.kind == LOSS_EMPTY;
    }
    qsort(result->kernels, result->kernel_count, sizeof *result->kernels, by_symbol);
    /* CUB asks an empty kernel for its attributes, so a unit with one has to load. */
    if (result->kernel_count && !result->saved_count && !any_empty && !result->plan.refusal)
        result->plan.refusal = REFUSAL_NOTHING_SAVED;
    return true;
}

/* Has a ptxas that can read the original version compile `ptx`, which `ret` then outlines. */
static bool assemble(const struct compilation *work, struct cursor ptx, struct ptx_outline *ret)
{
    struct rescue_result *result = work->result;
    if (ptx_outline_init(ptx, ret) != READ_OK)
        return false;
    cut_what_is_unsafe(work, ret);
    struct image header = {.arch = result->to.arch, .isa = result->from.isa};
    struct arch real = {work->device->arch, header.arch.suffix};
    AUTO(blob) text;
    if (!ptx_edit(ret, &header, "", &text) ||
        !work->compiler->assemble(work->compiler->context, text.data, real, result->options.data,
                                  &result->code))
        return false;
    result->plan.method = RESCUE_PTXAS;
    result->plan.refusal = REFUSAL_NONE;
    result->to = (struct image){.kind = IMAGE_CUBIN, .arch = real};
    return true;
}

/* Returns false if the text cannot be read, or memory ran out. */
static bool compile_text(struct compilation *work, struct cursor ptx)
{
    struct rescue_result *result = work->result;
    const struct device *device = work->device;
    AUTO(ptx_outline) outline, unedited = {0};
    if (ptx_outline_init(ptx, &outline) != READ_OK)
        return false;
    /* The text's own target counts, because some fat binary entries name a higher one. */
    result->from.arch = outline.header.target;
    result->from.isa = outline.header.isa;
    result->to = result->from;
    result->to.isa = result->plan.isa;
    if (result->to.arch.number > device->arch)
        result->to.arch = (struct arch){.number = device->arch};
    if (result->from.arch.suffix != result->to.arch.suffix)
        result->plan.refusal = REFUSAL_SUFFIX;
    else if (outline.launches_kernels)
        result->plan.refusal = REFUSAL_DEVICE_LAUNCH;
    else if (outline.unresolved.length)
        result->plan.refusal = REFUSAL_RELOCATABLE;
    if (result->plan.refusal)
        return true;

    if (loses_thread_scheduling(result))
        cut_long_parameter_lists(&outline);
    if (!cut_what_is_rejected(work, &outline))
        return false;
    bool version_loses =
        result->plan.method == RESCUE_VERSION && (work->any_rejected || result->plan.refusal);
    if (version_loses && work->compiler->assemble && !device->jit_forced &&
        assemble(work, ptx, &unedited))
        return list_kernels(&unedited, result);
    cut_what_is_unsafe(work, &outline);
    return list_kernels(&outline, result) && ptx_edit(&outline, &result->to, "", &result->code);
}

static struct rescue_result result_of_plan(struct rescue_plan plan, const struct device *device)
{
    struct rescue_result result = {.plan = plan, .arch = device->arch};
    if (plan.image)
        result.from = result.to = *plan.image;
    result.plan.image = NULL;
    return result;
}

struct rescue_result rescue_placeholder(struct rescue_plan plan, const struct device *device)
{
    struct rescue_result result = result_of_plan(plan, device);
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
    *ret = result_of_plan(plan, device);
    if (!plan.method)
        return;
    struct compilation work = {device, allowances, compiler, ret, false};
    AUTO(blob) ptx = {0};
    bool unpacks = plan.method == RESCUE_UNPACK;
    bool done = image_unpack(&unit->source, plan.image, unpacks ? &ret->code : &ptx) == READ_OK;
    if (done && !unpacks)
        done = source_load(&unit->source, plan.image->options_offset, plan.image->options_size,
                           &ret->options) == READ_OK &&
               compile_text(&work, ptx.data);
    if (!done)
        ret->plan.refusal = REFUSAL_UNREADABLE;
    if (ret->plan.refusal)
        ret->plan.method = RESCUE_NONE;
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
