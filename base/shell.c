#include "base/shell.h"

#include <string.h>

static const char plain[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

static bool is_inert(const char *word)
{
    AUTO(text) safe = {0};
    text_add_safe(&safe, word);
    return !safe.failed && strcmp(text_string(&safe), word) == 0;
}

void shell_add_word(struct text *out, const char *word)
{
    if (*word && !word[strspn(word, plain)]) {
        text_add(out, word);
        return;
    }
    /* Only $'...' can spell out a control character. */
    bool escapes = !is_inert(word);
    text_add(out, escapes ? "$'" : "'");
    for (; *word; word++) {
        if (escapes && *word != ' ' && !strchr(plain, *word))
            text_printf(out, "\\%03o", (unsigned char)*word);
        else if (*word == '\'')
            text_add(out, "'\\''");
        else
            text_add_bytes(out, word, 1);
    }
    text_add(out, "'");
}
