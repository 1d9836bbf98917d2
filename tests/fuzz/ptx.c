/* PTX as tokens and as an outline, its editor, and the reader of compiler messages. */
#include "policy/rescue/compile.h"
#include "policy/rescue/ptx_outline.h"
#include "tests/fuzz/fuzz.h"

/* ptx_is_whole skips most of the text, and has to agree with a count over every token. */
static void check_brackets(struct cursor text)
{
    long depth = 0;
    struct cursor rest = text;
    for (struct ptx_token token; ptx_next(&rest, &token);) {
        depth += ptx_token_is(token, "{") || ptx_token_is(token, "(");
        depth -= ptx_token_is(token, "}") || ptx_token_is(token, ")");
    }
    assert(ptx_is_whole(text) == (depth <= 0));
}

static void check_outline(const struct ptx_outline *outline)
{
    for (const struct ptx_function *f = outline->functions; f; f = f->hh.next) {
        touch(f->name.text, f->name.length);
        touch(f->warp_sync.text, f->warp_sync.length);
        if (!f->has_body)
            continue;
        assert(f->start < f->name_end && f->name_end <= f->parameters_end);
        assert(f->parameters_end <= f->body_start && f->body_start < f->end);
        assert(f->end <= outline->text.size && f->last_line <= outline->line_count);
        struct ptx_token token = ptx_instruction_at(outline, f, f->last_line);
        touch(token.text, token.length);
    }
    touch(outline->unresolved.text, outline->unresolved.length);
}

/* The edited text has the new header, and every function and line where it was. */
static void check_edit(struct ptx_outline *outline)
{
    size_t i = 0;
    for (struct ptx_function *f = outline->functions; f; f = f->hh.next)
        f->cut = (outline->text.size + i++) % (CUT_PARAMETERS + 1);
    struct blob text;
    struct ptx_outline edited;
    assert(ptx_edit(outline, &(struct image){.isa = VERSION(6, 4), .arch = {52, 0}}, "", &text));
    assert(ptx_outline_init(text.data, &edited) == READ_OK);
    assert(edited.header.isa == VERSION(6, 4) && edited.header.target.number == 52);
    assert(edited.line_count == outline->line_count + 1);
    assert(HASH_COUNT(edited.functions) == HASH_COUNT(outline->functions));
    const struct ptx_function *before = outline->functions, *after = edited.functions;
    for (; before; before = before->hh.next, after = after->hh.next) {
        assert(after->has_body == before->has_body && after->first_line == before->first_line);
    }
    ptx_outline_deinit(&edited);
    blob_deinit(&text);
}

static char *answer(void *context, struct cursor ptx, struct arch target)
{
    (void)ptx, (void)target;
    const struct cursor *messages = context;
    return strndup((const char *)messages->bytes, messages->size);
}

static void rescue(struct cursor text, struct cursor messages)
{
    static const struct device device = {.arch = 52, .driver = VERSION(11, 4)};
    struct source source = source_of_memory(text.bytes, text.size);
    struct unit unit;
    if (unit_init(&source, &unit) == READ_OK) {
        struct rescue_result result;
        rescue_compile(&unit, &device, rescue_plan(&unit, &device), 0,
                       &(struct compiler){.check = answer, .context = &messages}, &result);
        for (size_t i = 0; i < result.kernel_count; i++)
            assert(rescue_result_kernel(&result, result.kernels[i].symbol) == &result.kernels[i]);
        rescue_result_deinit(&result);
    }
    exercise_unit(&unit);
    unit_deinit(&unit);
}

/* What follows the first NUL is the compiler's answer. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor all = cursor_over(bytes, size);
    check_brackets(all);
    struct ptx_outline outline;
    if (ptx_outline_init(all, &outline) == READ_OK) {
        check_outline(&outline);
        check_edit(&outline);
    }
    size_t rest = outline.text.size + (outline.text.size < size);
    rescue(all, cursor_slice(all, rest, size - rest));
    ptx_outline_deinit(&outline);
    return 0;
}
