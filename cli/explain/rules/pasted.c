#include "cli/explain/rules/pasted.h"

#include "base/array.h"
#include "base/string.h"

#include <ctype.h>

#define GAP " \n"
#define DIGITS "0123456789"

static bool is_word(char c)
{
    return ascii_is_letter(c) || ascii_is_digit(c) || c == '_';
}

/* Returns the length of the first of the `prefixes` that `at` starts with, or 0. */
static size_t prefix_length(const char *at, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        if (*at == **prefixes && string_starts(at, *prefixes))
            return strlen(*prefixes);
    }
    return 0;
}

/* Returns the length of the terminal's control sequence at `at`, or 0. */
static size_t sequence_length(const char *at)
{
    /* Logs spell the escape character in several ways, and web pages lose or replace it. */
    static const char *const escapes[] = {"\033", "\\033",  "\\x1b", "\\u001b",
                                          "^[",   "\uFFFD", NULL};
    size_t escape = prefix_length(at, escapes);
    at += escape;
    if (escape && string_starts(at, "(B"))
        return escape + 2;
    if (*at != '[')
        return 0;
    size_t length = 1 + strspn(at + 1, DIGITS ";?");
    bool ends = escape ? ascii_is_letter(at[length]) : length > 1 && at[length] == 'm';
    return ends ? escape + length + 1 : 0;
}

void pasted_clean(struct text *out, const char *raw)
{
    /* JSON and Python's repr spell out the line breaks. */
    static const char *const breaks[] = {"\n", "\r", "\\n", "\\r", NULL};
    /* These are the margins of a quotation, of a comment and of pytest's errors. */
    static const char *const margins[] = {"> ", ">>", "# ", "E  ", NULL};
    bool in_margin = true;
    const char *gap = NULL;
    for (size_t length; *raw; raw += length) {
        if ((length = sequence_length(raw)) ||
            (in_margin && (length = prefix_length(raw, margins))))
            continue;
        if ((length = prefix_length(raw, breaks))) {
            /* Only a break that directly follows a character can have cut a word in two. */
            gap = gap ? gap : "\n";
            in_margin = true;
            continue;
        }
        length = 1;
        unsigned char c = (unsigned char)*raw;
        if (c <= ' ' || c > '~' || strchr("'\"`*|\\", c)) {
            gap = gap ? gap : " ";
            continue;
        }
        if (gap && out->length)
            text_add(out, gap);
        text_add_bytes(out, raw, 1);
        gap = NULL;
        in_margin = false;
    }
}

/* Each of these parses a whole word into the variable at `ret`, if that is still zero. */
typedef bool word_parser(const char *word, void *ret);

static bool parse_version(const char *word, void *ret)
{
    struct cursor c = cursor_of_string(word);
    unsigned version = version_read(&c), *value = ret;
    if (!version || cursor_left(&c) || c.size < 3 || c.size > 4 || word[c.size - 2] != '.')
        return false;
    *value = *value ? *value : version;
    return true;
}

static bool parse_capability(const char *word, void *ret)
{
    struct cursor c = cursor_of_string(word);
    struct image found = {.kind = cursor_accept(&c, "compute_") ? IMAGE_PTX : IMAGE_CUBIN};
    if ((c.pos || cursor_accept(&c, "sm_")) && word[c.pos] == '0')
        return false;
    unsigned version = 0;
    if (parse_version(word, &version))
        found.arch.number = VERSION_MAJOR(version) * 10 + VERSION_MINOR(version);
    else if (!arch_read(cursor_of_string(word + c.pos), &found.arch))
        return false;
    /* The upper bound keeps the digits that start the next line from joining a number. */
    if (found.arch.number < 10 || found.arch.number >= 200)
        return false;
    struct image *value = ret;
    *value = value->arch.number ? *value : found;
    return true;
}

static bool parse_target(const char *word, void *ret)
{
    return !ascii_is_digit(*word) && parse_capability(word, ret);
}

static bool parse_library(const char *word, void *ret)
{
    const char *suffix = strstr(word, ".so");
    if (!suffix || suffix[3 + strspn(suffix + 3, DIGITS ".")])
        return false;
    if (!*(char *)ret)
        snprintf(ret, sizeof((struct stated){0}).library, "lib%s", word);
    return true;
}

/*
 * Returns the end of the word at `at`, or NULL if `parse` refuses it. A line break inside the word
 * is passed over if the result parses, so that a wrapped "sm_120" is not read as "sm_12".
 */
static const char *read_word(const char *at, word_parser *parse, void *ret)
{
    for (int breaks = 1; breaks >= 0; breaks--) {
        char word[40];
        size_t length = 0, kept = 0;
        const char *end = at, *next = at;
        for (int left = breaks; length < sizeof word; next++) {
            if (*next == '\n' && left-- > 0)
                continue;
            if (!is_word(*next) && *next != '.')
                break;
            word[length++] = *next;
            /* A final dot ends the sentence, and is no part of the word. */
            if (*next != '.')
                kept = length, end = next + 1;
        }
        if (length == sizeof word)
            continue;
        word[kept] = 0;
        if (parse(word, ret))
            return end;
    }
    return NULL;
}

static const char *read_built(const char *at, struct stated *stated)
{
    const char *end = NULL;
    for (size_t i = 0; i < STATED_BUILT_LIMIT; i++) {
        struct image found = {0};
        if (!(at = read_word(at + strspn(at, GAP), parse_capability, &found)))
            break;
        end = at;
        bool known = false;
        EACH_ITEM(const struct image, old, stated->built, stated->built_count)
            known |= old->arch.number == found.arch.number &&
                     old->arch.suffix == found.arch.suffix && old->kind == found.kind;
        if (!known && stated->built_count < STATED_BUILT_LIMIT)
            stated->built[stated->built_count++] = found;
    }
    return end;
}

/* `braces` points at an opening brace of a pattern. */
static const char *read_value(const char *at, const char *braces, struct stated *stated)
{
#define FIELD(name, parser)                                  \
    {                                                        \
        "{" #name "}", parser, offsetof(struct stated, name) \
    }
    static const struct {
        const char *braces;
        word_parser *parse;
        size_t offset;
    } fields[] = {
        FIELD(gpu, parse_capability),     FIELD(lowest, parse_capability),
        FIELD(highest, parse_capability), FIELD(target, parse_target),
        FIELD(isa, parse_version),        FIELD(reader_isa, parse_version),
        FIELD(cuda, parse_version),       FIELD(library, parse_library),
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (string_starts(braces, fields[i].braces))
            return read_word(at, fields[i].parse, (char *)stated + fields[i].offset);
    }
    if (string_starts(braces, "{built}"))
        return read_built(at, stated);
    const char *end = at;
    while (is_word(*end) || *end == '\n')
        end++;
    return end > at ? end : NULL;
}

const char *pasted_match(const char *at, const char *pattern, struct stated *stated)
{
    bool after_word = false;
    for (; at && *pattern; pattern++) {
        if (*pattern == ' ' || *pattern == '\'') {
            after_word = false;
            continue;
        }
        bool inside_word = after_word && is_word(*pattern);
        at += *at == '\n' || (*at == ' ' && !inside_word);
        if (*pattern == '{') {
            at = read_value(at, pattern, stated ? stated : &(struct stated){0});
            pattern = strchr(pattern, '}');
        } else {
            at = tolower((unsigned char)*at) == tolower((unsigned char)*pattern) ? at + 1 : NULL;
        }
        after_word = is_word(*pattern);
    }
    return at && after_word && is_word(*at) ? NULL : at;
}

const char *pasted_find(const char *text, const char *from, const char *pattern)
{
    unsigned char first = (unsigned char)*pattern;
    const char starts[] = {(char)tolower(first), (char)toupper(first), 0};
    for (const char *at = from; (at = strpbrk(at, starts)); at++) {
        bool inside_word = at > text && is_word(at[-1]) && is_word(*at);
        if (!inside_word && pasted_match(at, pattern, NULL))
            return at;
    }
    return NULL;
}

bool pasted_holds(const char *text, const char *pattern)
{
    return pasted_find(text, text, pattern) != NULL;
}

bool pasted_is(const char *text, const char *pattern)
{
    const char *end = pasted_match(text, pattern, NULL);
    return end && !end[strspn(end, GAP ".")];
}
