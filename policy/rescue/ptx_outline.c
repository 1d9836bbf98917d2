#include "policy/rescue/ptx_outline.h"

#include "base/array.h"
#include "base/string.h"
#include "base/text.h"

struct outline_reader {
    struct ptx_outline *outline;
    struct cursor c;
    struct ptx_token token; /* the current one; empty at the end of the text */
    size_t line, line_offset;
    bool out_of_memory;
};

static void next(struct outline_reader *r)
{
    if (!ptx_next(&r->c, &r->token))
        r->token = (struct ptx_token){(const char *)r->c.bytes + r->c.size, 0};
}

static bool at(const struct outline_reader *r, const char *word)
{
    return ptx_token_is(r->token, word);
}

static size_t token_offset(const struct outline_reader *r)
{
    return (size_t)((const uint8_t *)r->token.text - r->c.bytes);
}

/* Returns the line number at `offset`. Successive calls must not go backwards. */
static size_t line_at(struct outline_reader *r, size_t offset)
{
    struct cursor span = cursor_slice(r->c, r->line_offset, offset - r->line_offset);
    while (cursor_find(&span, "\n"))
        r->line++;
    r->line_offset = offset;
    return r->line;
}

static bool starts(struct ptx_token token, const char *prefix)
{
    struct cursor c = cursor_over(token.text, token.length);
    return cursor_accept(&c, prefix);
}

static bool contains(struct ptx_token token, const char *part)
{
    struct cursor c = cursor_over(token.text, token.length);
    return cursor_find(&c, part);
}

static bool depends_on_warp_scheduling(struct ptx_token op)
{
    if (starts(op, "atom."))
        return contains(op, ".cas") || contains(op, ".exch");
    if (starts(op, "ld."))
        return contains(op, ".volatile") || contains(op, ".acquire") || contains(op, ".relaxed");
    if (starts(op, "barrier."))
        return !contains(op, ".aligned");
    return starts(op, "shfl.") || starts(op, "vote.") || starts(op, "bar.warp.") ||
           starts(op, "match.") || starts(op, "redux.") || starts(op, "activemask.");
}

static bool has_effect(const struct outline_reader *r)
{
    static const char *const writers[] = {"atom.",      "red.", "sust.",      "sured.",
                                          "cp.",        "trap", "wmma.store", "multimem.",
                                          "tensormap.", "brkpt"};
    struct ptx_token op = r->token;
    if (starts(op, "st.")) {
        /* Unoptimised code reaches its stack through generic stores. */
        struct cursor rest = r->c;
        struct ptx_token bracket, base;
        bool to_stack = ptx_next(&rest, &bracket) && ptx_next(&rest, &base) && starts(base, "%SP");
        return !to_stack && !contains(op, ".local") && !contains(op, ".param") &&
               !contains(op, ".shared");
    }
    for (size_t i = 0; i < sizeof writers / sizeof *writers; i++) {
        if (strchr(writers[i], '.') ? starts(op, writers[i]) : at(r, writers[i]))
            return true;
    }
    return false;
}

static struct ptx_function *find_function(const struct outline_reader *r)
{
    struct ptx_function *function;
    HASH_FIND(hh, r->outline->functions, r->token.text, r->token.length, function);
    return function;
}

static struct ptx_function *add_function(struct outline_reader *r)
{
    struct ptx_function *function = calloc(1, sizeof *function);
    if (function) {
        function->name = r->token;
        HASH_ADD_KEYPTR(hh, r->outline->functions, r->token.text, r->token.length, function);
    }
    if (function && function->hh.tbl)
        return function;
    free(function);
    r->out_of_memory = true;
    return NULL;
}

/* Reads from the opening brace to the closing one, which stays the current token. */
static void read_body(struct outline_reader *r, struct ptx_function *function)
{
    for (size_t depth = 0; r->token.length; next(r)) {
        char first = r->token.text[0];
        depth += first == '{';
        if (first == '}' && --depth == 0)
            return;
        /* Only an indirect call needs a prototype or a list of targets. */
        if (at(r, ".callprototype") || at(r, ".calltargets"))
            function->effects |= EFFECT_VISIBLE;
        if (first != '_' && first != '$' && !ascii_is_letter(first))
            continue;
        if (!function->warp_sync.length && depends_on_warp_scheduling(r->token))
            function->warp_sync = r->token;
        if (!(function->effects & EFFECT_VISIBLE) && has_effect(r))
            function->effects |= EFFECT_VISIBLE;
        struct ptx_function *used = contains(r->token, ".") ? NULL : find_function(r);
        if (used && (!used->user_count || used->users[used->user_count - 1] != function))
            r->out_of_memory |= !APPEND(used->users, used->user_count, function);
    }
}

static size_t number_after(struct ptx_token token, size_t skipped)
{
    struct cursor c = cursor_over(token.text, token.length);
    cursor_take(&c, skipped);
    size_t number = cursor_decimal(&c);
    return cursor_left(&c) ? 0 : number;
}

/* Reads a parameter list up to its closing parenthesis. Returns its size without padding. */
static size_t read_list(struct outline_reader *r)
{
    size_t total = 0, element = 0;
    for (size_t depth = 0; r->token.length; next(r)) {
        depth += at(r, "(");
        if (at(r, ")") && --depth == 0)
            break;
        if (at(r, "[")) {
            next(r);
            size_t count = number_after(r->token, 0);
            total += count ? (count - 1) * element : 0;
        } else if (starts(r->token, ".") && number_after(r->token, 2)) {
            element = number_after(r->token, 2) / 8; /* .b8, .u32, .f64 */
            total += element;
        }
    }
    return total;
}

static void read_function(struct outline_reader *r, bool external)
{
    bool is_kernel = at(r, ".entry");
    size_t start = token_offset(r);
    for (next(r); at(r, "(") || at(r, ".attribute"); next(r)) {
        if (at(r, "("))
            read_list(r);
    }
    if (!r->token.length)
        return;
    struct ptx_function *function = find_function(r) ?: add_function(r);
    if (!function)
        return;
    function->is_external |= external;
    size_t name_end = r->c.pos;
    next(r);
    bool has_list = at(r, "(");
    size_t parameter_bytes = has_list ? read_list(r) : 0;
    size_t parameters_end = has_list ? r->c.pos : name_end;
    for (bool in_pragma = false; r->token.length && !at(r, "{"); next(r)) {
        if (at(r, ";") && !in_pragma)
            return;
        in_pragma = at(r, ".pragma") || (in_pragma && !at(r, ";"));
    }
    /* Treat a second definition as damage, because the PTX editor would change only one. */
    r->c.failed |= function->has_body;
    if (r->c.failed)
        return;
    DL_APPEND(r->outline->definitions, function);
    function->has_body = true;
    function->is_kernel = is_kernel;
    function->start = start;
    function->first_line = line_at(r, start);
    function->name_end = name_end;
    function->parameter_bytes = parameter_bytes;
    function->parameters_end = parameters_end;
    function->body_start = token_offset(r);
    read_body(r, function);
    r->c.failed |= !r->token.length;
    function->end = r->c.pos;
    function->last_line = line_at(r, function->end);
}

static void note_unresolved(struct ptx_outline *outline, struct ptx_token name)
{
    if (!outline->unresolved.length)
        outline->unresolved = name;
}

static void read_top_level(struct outline_reader *r)
{
    bool external = false;
    struct ptx_token space = {0};
    for (next(r); r->token.length && !r->out_of_memory; next(r)) {
        if (at(r, ".entry") || at(r, ".func"))
            read_function(r, external);
        if (at(r, ".global") || at(r, ".const") || at(r, ".shared"))
            space = r->token;
        /* Dynamic shared memory is the one kind of external variable that needs no link. */
        if (external && space.length && !ptx_token_is(space, ".shared") && !starts(r->token, ".") &&
            !number_after(r->token, 0))
            note_unresolved(r->outline, r->token);
        external = at(r, ".extern") || (external && !at(r, ";") && !at(r, "}"));
        if (!external)
            space.length = 0;
    }
}

/* Classifies a function without a body. The driver supplies printf, assert, malloc and free. */
static void resolve(struct ptx_outline *outline, struct ptx_function *function)
{
    struct ptx_token word = function->name;
    function->effects = ptx_token_is(word, "vprintf") ? EFFECT_PRINT : EFFECT_VISIBLE;
    if (contains(word, "LaunchDevice") || contains(word, "GetParameterBuffer"))
        outline->launches_kernels = true;
    if (function->is_external && function->user_count && !ptx_token_is(word, "vprintf") &&
        !ptx_token_is(word, "__assertfail") && !ptx_token_is(word, "malloc") &&
        !ptx_token_is(word, "free") && !starts(word, "__cuda_syscall"))
        note_unresolved(outline, word);
}

/* Returns true if that changed the user. */
static bool pass_on(const struct ptx_function *used, struct ptx_function *user)
{
    bool newly_lost = used->loss.kind && !user->loss.kind;
    if (newly_lost) {
        user->loss = used->loss;
        user->cut = CUT_BODY;
    }
    unsigned new_effects = used->effects & ~user->effects;
    user->effects |= new_effects;
    return newly_lost || new_effects;
}

static void enqueue(struct ptx_function **queue, struct ptx_function *function)
{
    if (!function->is_queued)
        LL_PREPEND2(*queue, function, next_queued);
    function->is_queued = true;
}

void ptx_outline_spread(struct ptx_outline *outline)
{
    struct ptx_function *queue = NULL;
    for (struct ptx_function *function = outline->functions; function; function = function->hh.next)
        enqueue(&queue, function);
    while (queue) {
        struct ptx_function *used = queue;
        queue = used->next_queued;
        used->is_queued = false;
        for (size_t i = 0; i < used->user_count; i++) {
            if (pass_on(used, used->users[i]))
                enqueue(&queue, used->users[i]);
        }
    }
}

enum read_result ptx_outline_init(struct cursor text, struct ptx_outline *ret)
{
    if (text.size)
        text.size = strnlen((const char *)text.bytes, text.size);
    *ret = (struct ptx_outline){.text = text};
    if (!ptx_read_header(text, &ret->header))
        return READ_DAMAGED;
    struct outline_reader r = {.outline = ret, .c = text, .line = 1};
    read_top_level(&r);
    ret->line_count = line_at(&r, text.size);
    for (struct ptx_function *function = ret->functions; function; function = function->hh.next) {
        if (!function->has_body)
            resolve(ret, function);
    }
    ptx_outline_spread(ret);
    if (r.out_of_memory)
        return READ_FAILED;
    return r.c.failed ? READ_DAMAGED : READ_OK;
}

void ptx_outline_deinit(struct ptx_outline *outline)
{
    struct ptx_function *function = outline->functions;
    HASH_CLEAR(hh, outline->functions);
    for (struct ptx_function *following; function; function = following) {
        following = function->hh.next;
        free(function->users);
        free(function);
    }
}

struct ptx_token ptx_instruction_at(const struct ptx_outline *outline,
                                    const struct ptx_function *function, size_t line)
{
    struct cursor c = cursor_slice(outline->text, function->start, function->end - function->start);
    for (size_t skipped = function->first_line; skipped < line; skipped++)
        cursor_find(&c, "\n");
    struct cursor line_end = c;
    if (cursor_find(&line_end, "\n"))
        c.size = line_end.pos;
    struct ptx_token first = {"", 0};
    for (struct ptx_token token; ptx_next(&c, &token);) {
        if (token.text[0] >= 'a' && token.text[0] <= 'z' && contains(token, "."))
            return token;
        if (!first.length && token.length > 1)
            first = token;
    }
    return first;
}

/*
 * Copies `text` up to `start`, and writes `replacement` in place of what follows up to `end`. The
 * line breaks stay, so that compiler errors map to the original.
 */
static void replace(struct text *out, struct cursor *text, size_t start, size_t end,
                    const char *replacement)
{
    struct cursor kept = cursor_slice(*text, text->pos, start - text->pos);
    out->failed |= kept.failed;
    text_add_bytes(out, (const char *)kept.bytes, kept.size);
    text_add(out, replacement);
    for (struct cursor old = cursor_slice(*text, start, end - start); cursor_find(&old, "\n");)
        text_add(out, "\n");
    cursor_seek(text, end);
}

static void replace_token(struct text *out, struct cursor *text, struct ptx_token token,
                          const char *replacement)
{
    size_t start = (size_t)((const uint8_t *)token.text - text->bytes);
    replace(out, text, start, start + token.length, replacement);
}

bool ptx_edit(const struct ptx_outline *outline, const struct image *image, const char *appendix,
              struct blob *ret)
{
    struct text out = {0};
    struct cursor text = outline->text;
    char target[32];
    snprintf(target, sizeof target, "sm_%u%.1s", image->arch.number, &image->arch.suffix);
    replace_token(&out, &text, outline->header.isa_token, version_label(image->isa).text);
    replace_token(&out, &text, outline->header.target_token, target);
    const struct ptx_function *function;
    DL_FOREACH(outline->definitions, function) {
        /* A kernel also loses its directives, since older targets refuse those for clusters. */
        if (function->cut && !function->is_kernel)
            replace(&out, &text, function->body_start, function->end, "{ trap; }");
        else if (function->cut == CUT_PARAMETERS)
            replace(&out, &text, function->name_end, function->end, "() { trap; }");
        else if (function->cut)
            replace(&out, &text, function->parameters_end, function->end, " { trap; }");
    }
    replace(&out, &text, text.size, text.size, "\n");
    text_add(&out, appendix);
    *ret = (struct blob){cursor_over(out.bytes, out.length), out.bytes};
    return !out.failed;
}
