#include "policy/rescue/ptx_outline.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/string.h"

struct outline_name {
    UT_hash_handle hh;
    size_t index;
    bool external;
};

struct outline_reader {
    struct ptx_outline *outline;
    struct cursor c;
    struct ptx_token token; /* the current one; empty at the end of the text */
    struct outline_name *names;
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

static struct outline_name *find_name(const struct outline_reader *r, struct ptx_token token)
{
    struct outline_name *name;
    HASH_FIND(hh, r->names, token.text, token.length, name);
    return name;
}

static struct outline_name *declare(struct outline_reader *r)
{
    struct ptx_outline *outline = r->outline;
    struct outline_name *name = find_name(r, r->token);
    if (name)
        return name;
    if (APPEND(outline->functions, outline->function_count,
               (struct ptx_function){.name = r->token}))
        name = calloc(1, sizeof *name);
    if (name)
        HASH_ADD_KEYPTR(hh, r->names, r->token.text, r->token.length, name);
    if (!name || !name->hh.tbl) {
        free(name);
        r->out_of_memory = true;
        return NULL;
    }
    name->index = outline->function_count - 1;
    return name;
}

static void add_user(struct outline_reader *r, struct ptx_function *used, size_t user)
{
    if (!used->user_count || used->users[used->user_count - 1] != user)
        r->out_of_memory |= !APPEND(used->users, used->user_count, user);
}

/* Reads from the opening brace to the closing one, which stays the current token. */
static void read_body(struct outline_reader *r, size_t index)
{
    struct ptx_function *function = &r->outline->functions[index];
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
        const struct outline_name *used = contains(r->token, ".") ? NULL : find_name(r, r->token);
        if (used)
            add_user(r, &r->outline->functions[used->index], index);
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
    struct ptx_function found = {.is_kernel = at(r, ".entry"), .start = token_offset(r)};
    found.first_line = line_at(r, found.start);
    for (next(r); at(r, "(") || at(r, ".attribute"); next(r)) {
        if (at(r, "("))
            read_list(r);
    }
    struct outline_name *name = r->token.length ? declare(r) : NULL;
    if (!name)
        return;
    name->external |= external;
    found.name_end = found.parameters_end = r->c.pos;
    next(r);
    if (at(r, "(")) {
        found.parameter_bytes = read_list(r);
        found.parameters_end = r->c.pos;
    }
    for (bool in_pragma = false; r->token.length && !at(r, "{"); next(r)) {
        if (at(r, ";") && !in_pragma)
            return;
        in_pragma = at(r, ".pragma") || (in_pragma && !at(r, ";"));
    }
    struct ptx_function *function = &r->outline->functions[name->index];
    /* Treat a second definition as damage, because the PTX editor would change only one. */
    r->c.failed |= function->has_body;
    found.name = function->name;
    found.users = function->users;
    found.user_count = function->user_count;
    found.has_body = true;
    found.body_start = token_offset(r);
    *function = found;
    read_body(r, name->index);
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
static void resolve(struct ptx_outline *outline, const struct outline_name *name)
{
    struct ptx_function *function = &outline->functions[name->index];
    struct ptx_token word = function->name;
    if (function->has_body)
        return;
    function->effects = ptx_token_is(word, "vprintf") ? EFFECT_PRINT : EFFECT_VISIBLE;
    if (contains(word, "LaunchDevice") || contains(word, "GetParameterBuffer"))
        outline->launches_kernels = true;
    if (name->external && function->user_count && !ptx_token_is(word, "vprintf") &&
        !ptx_token_is(word, "__assertfail") && !ptx_token_is(word, "malloc") &&
        !ptx_token_is(word, "free") && !starts(word, "__cuda_syscall"))
        note_unresolved(outline, word);
}

bool ptx_outline_spread(const struct ptx_outline *outline,
                        bool (*pass)(void *context, size_t from, size_t user), void *context)
{
    size_t count = outline->function_count;
    size_t *stack = malloc((count + 1) * sizeof *stack);
    bool *queued = malloc(count + 1);
    bool possible = stack && queued;
    size_t height = 0;
    for (; possible && height < count; height++) {
        stack[height] = height;
        queued[height] = true;
    }
    while (height) {
        size_t from = stack[--height];
        const struct ptx_function *function = &outline->functions[from];
        queued[from] = false;
        for (size_t i = 0; i < function->user_count; i++) {
            size_t user = function->users[i];
            if (pass(context, from, user) && !queued[user]) {
                queued[user] = true;
                stack[height++] = user;
            }
        }
    }
    free(stack);
    free(queued);
    return possible;
}

static bool pass_effects(void *context, size_t from, size_t user)
{
    struct ptx_function *functions = context;
    unsigned added = functions[from].effects & ~functions[user].effects;
    functions[user].effects |= added;
    return added != 0;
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
    bool damaged = r.c.failed;
    ret->line_count = line_at(&r, text.size);
    struct outline_name *name = r.names;
    HASH_CLEAR(hh, r.names);
    while (name) {
        struct outline_name *following = name->hh.next;
        resolve(ret, name);
        free(name);
        name = following;
    }
    if (r.out_of_memory || !ptx_outline_spread(ret, pass_effects, ret->functions))
        return READ_FAILED;
    return damaged ? READ_DAMAGED : READ_OK;
}

void ptx_outline_deinit(struct ptx_outline *outline)
{
    for (size_t i = 0; i < outline->function_count; i++)
        free(outline->functions[i].users);
    free(outline->functions);
    *outline = (struct ptx_outline){0};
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
