#include "policy/rescue/ptx_edit.h"

#include "base/text.h"

struct ptx_editor {
    struct text out;
    struct cursor text;
};

struct replacement {
    size_t start, end;
    const char *text;
};

static void copy_to(struct ptx_editor *editor, size_t offset)
{
    size_t size = offset - editor->text.pos;
    const uint8_t *bytes = cursor_take(&editor->text, size);
    editor->out.failed |= !bytes;
    text_add_bytes(&editor->out, (const char *)bytes, size);
}

/* Replaces the span and keeps its line breaks, so that compiler errors map to the original. */
static void replace(struct ptx_editor *editor, struct replacement span)
{
    copy_to(editor, span.start);
    text_add(&editor->out, span.text);
    struct cursor old = cursor_slice(editor->text, span.start, span.end - span.start);
    while (cursor_find(&old, "\n"))
        text_add(&editor->out, "\n");
    cursor_seek(&editor->text, span.end);
}

static void replace_token(struct ptx_editor *editor, struct ptx_token token,
                          const char *replacement)
{
    size_t start = (size_t)((const uint8_t *)token.text - editor->text.bytes);
    replace(editor, (struct replacement){start, start + token.length, replacement});
}

/* A kernel also loses its directives, since those for clusters are refused on older targets. */
static struct replacement span_of(const struct ptx_function *function, enum cut cut)
{
    if (!function->is_kernel)
        return (struct replacement){function->body_start, function->end, "{ trap; }"};
    if (cut == CUT_PARAMETERS)
        return (struct replacement){function->name_end, function->end, "() { trap; }"};
    return (struct replacement){function->parameters_end, function->end, " { trap; }"};
}

static int by_start(const void *left, const void *right)
{
    size_t a = ((const struct replacement *)left)->start,
           b = ((const struct replacement *)right)->start;
    return (a > b) - (a < b);
}

bool ptx_edit(const struct ptx_outline *outline, const struct ptx_edit *edit, struct blob *ret)
{
    *ret = (struct blob){0};
    AUTO_FREE struct replacement *spans = malloc((outline->function_count + 1) * sizeof *spans);
    if (!spans)
        return false;
    struct ptx_editor editor = {.text = outline->text};
    size_t count = 0;
    for (size_t i = 0; i < outline->function_count; i++) {
        if (edit->cuts[i] && outline->functions[i].has_body)
            spans[count++] = span_of(&outline->functions[i], edit->cuts[i]);
    }
    qsort(spans, count, sizeof *spans, by_start);

    char word[32];
    replace_token(&editor, outline->header.isa_token, version_label(edit->isa).text);
    snprintf(word, sizeof word, "sm_%u%.1s", edit->target.number, &edit->target.suffix);
    replace_token(&editor, outline->header.target_token, word);
    for (size_t i = 0; i < count; i++)
        replace(&editor, spans[i]);
    copy_to(&editor, editor.text.size);
    text_printf(&editor.out, "\n%s", edit->appendix ? edit->appendix : "");
    *ret = (struct blob){cursor_over(editor.out.bytes, editor.out.length), editor.out.bytes};
    return !editor.out.failed;
}
