#include "policy/rescue/ptx_edit.h"

struct ptx_editor {
    FILE *out;
    struct cursor text;
    bool failed; /* A memory stream that cannot grow sets no error flag of its own. */
};

struct replacement {
    size_t start, end;
    const char *text;
};

static void copy_to(struct ptx_editor *editor, size_t offset)
{
    size_t size = offset - editor->text.pos;
    const uint8_t *bytes = cursor_take(&editor->text, size);
    editor->failed |= !bytes || fwrite(bytes, 1, size, editor->out) != size;
}

/* Replaces the span and keeps its line breaks, so that compiler errors map to the original. */
static void replace(struct ptx_editor *editor, struct replacement span)
{
    copy_to(editor, span.start);
    editor->failed |= fputs(span.text, editor->out) < 0;
    struct cursor old = cursor_slice(editor->text, span.start, span.end - span.start);
    while (cursor_find(&old, "\n"))
        editor->failed |= fputc('\n', editor->out) < 0;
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
    char *bytes = NULL;
    size_t size = 0, count = 0;
    struct replacement *spans = malloc((outline->function_count + 1) * sizeof *spans);
    struct ptx_editor editor = {spans ? open_memstream(&bytes, &size) : NULL, outline->text, false};
    if (!editor.out) {
        free(spans);
        return false;
    }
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
    bool whole = fprintf(editor.out, "\n%s", edit->appendix ? edit->appendix : "") > 0;
    free(spans);
    whole &= fclose(editor.out) == 0 && bytes && !editor.failed;
    *ret = (struct blob){cursor_over(bytes, size), bytes};
    return whole;
}
