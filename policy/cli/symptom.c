#include "policy/cli/symptom.h"

#include "base/string.h"
#include "policy/tables/cuda_libraries.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define C(name) CAUSE_BIT(CAUSE_##name)
#define ARCH (C(ARCH_SPECIFIC) | C(DEVICE_TOO_OLD) | C(DEVICE_TOO_NEW) | C(ARCH_GAP))

/* These are messages of frameworks and tools. The first row that occurs in the text counts. */
static const struct {
    const char *phrase;
    unsigned causes;
} phrases[] = {
    {"cudaGetErrorString symbol not found", C(RUNTIME_MISSING)},
    {"not compatible with the current PyTorch installation", ARCH},
    {"no kernel image", ARCH | C(JIT_DISABLED) | C(JIT_FORCED)},
    {"Found no NVIDIA driver", C(DRIVER_MISSING)},
    {"driver on your system is too old", C(DRIVER_TOO_OLD)},
    {"Driver/library version mismatch", C(DRIVER_MISMATCH)},
    {"CUDA Version: ERR!", C(DRIVER_STUB)},
    {"Unsupported .version", C(PTX_TOO_NEW)},
    {"unsupported toolchain", C(PTX_TOO_NEW)},
};

static bool holds_word(const char *text, const char *word)
{
    for (const char *at = text; *word && (at = strcasestr(at, word)); at++) {
        if ((at == text || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(word)]))
            return true;
    }
    return false;
}

static const struct cuda_error *error_by_name_or_message(const char *text)
{
    /* Names are tried first, since two errors share one message. */
    for (size_t i = 0; i < cuda_error_count; i++) {
        if (holds_word(text, cuda_errors[i].runtime_name) ||
            holds_word(text, cuda_errors[i].driver_name))
            return &cuda_errors[i];
    }
    for (size_t i = 0; i < cuda_error_count; i++) {
        if (strcasestr(text, cuda_errors[i].message))
            return &cuda_errors[i];
    }
    return NULL;
}

static const struct cuda_error *error_at(const char *text, bool whole)
{
    char *end;
    long code = strtol(text, &end, 10);
    bool ends = whole ? !end[strspn(end, " \t\r\n")] : !isalnum((unsigned char)*end);
    return ends && labs(code) < 1000 ? error_of_code((int)code, false) : NULL;
}

/* Accepts a bare number, or one after a word that marks it as a code and not a line or a size. */
static const struct cuda_error *error_by_number(const char *text)
{
    static const char *const leads[] = {"error", "code", "returned", "status"};
    const struct cuda_error *error = error_at(text, true);
    for (size_t i = 0; i < sizeof leads / sizeof *leads; i++) {
        for (const char *at = text; !error && (at = strcasestr(at, leads[i]));) {
            at += strlen(leads[i]);
            error = error_at(at + strspn(at, " :=(#"), false);
        }
    }
    return error;
}

/* Recognises the loader's "NAME: cannot open shared object file". */
static unsigned causes_by_library(const char *text)
{
    unsigned causes = 0;
    for (const char *end = text; (end = strstr(end, ": cannot open shared object")); end++) {
        const char *start = end;
        while (start > text && !strchr(" /'\"", start[-1]))
            start--;
        char name[64];
        string_copy(name, sizeof name, start, (size_t)(end - start));
        if (cuda_library_is_essential(name))
            causes |= cuda_library_is_driver(name) ? C(DRIVER_MISSING) : C(RUNTIME_MISSING);
    }
    return causes;
}

static unsigned causes_by_phrase(const char *text)
{
    for (size_t i = 0; i < sizeof phrases / sizeof *phrases; i++) {
        if (strcasestr(text, phrases[i].phrase))
            return phrases[i].causes;
    }
    return causes_by_library(text);
}

bool symptom_of_text(const char *text, struct symptom *ret)
{
    *ret = (struct symptom){0};
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        ret->causes |= holds_word(text, cause_name(cause)) ? CAUSE_BIT(cause) : 0;
    if (ret->causes)
        return true;
    ret->error = error_by_name_or_message(text);
    ret->causes = ret->error ? 0 : causes_by_phrase(text);
    if (!ret->error && !ret->causes)
        ret->error = error_by_number(text);
    for (enum cause cause = CAUSE_NONE + 1; ret->error && cause < CAUSE_COUNT; cause++)
        ret->causes |= cause_shows_as(cause, ret->error->code) ? CAUSE_BIT(cause) : 0;
    return ret->error || ret->causes;
}
