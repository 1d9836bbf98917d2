#include "cli/explain/rules/explanation.h"

#include "base/string.h"
#include "cli/common/extractor.h"
#include "policy/fit/fit.h"
#include "policy/tables/cuda_libraries.h"

/*
 * A number is a CUDA error's code if only filler words part it from "CUDA" or from the name of a
 * CUDA function. "cuDNN status 8" and "pip install cuda returned 100" have other codes.
 */
#define BETWEEN "[] \n:=(#,[]"
#define CALL "(CUDA|[Cc]uda|cu(da)?[A-Z][a-z][[:alnum:]_]*(\\([^()]*\\))?)"
#define FILLER "(([Rr]untime|[Dd]river|API|call|failed|gave|with|at [^ ]+:[0-9]+)" BETWEEN "+)*"
#define LEAD "([Ee]rror|ERROR|[Cc]ode|[Ss]tatus|[Ff]ailure)"
#define RETURNED "cu(da)?[A-Z][a-z][[:alnum:]_]*(\\([^()]*\\))?[ \n]returned" BETWEEN "+"
#define NUMBER "-?[0-9]{1,3}"

static struct extractor code_in_text = {
    "", "^(" CALL BETWEEN "+(" FILLER LEAD BETWEEN "+)+|" RETURNED "(" LEAD BETWEEN "+)*)", NUMBER,
    .after = "([^[:alnum:]_%.:/-]|[.:/-][^0-9]|[.:]?$)"};
static struct extractor code_alone = {"", "^((" LEAD "|returned)" BETWEEN "+)*", NUMBER, "[]).]?$",
                                      .flags = REG_ICASE};

/* A word may be part of a longer one, such as libcudart, or be broken across lines. */
static bool mentions_cuda(const char *text)
{
    static const char *const words[] = {"cuda", "cuInit", "nvidia", "ptx", "kimg", "sm_"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasestr(text, words[i]) || pasted_holds(text, words[i]))
            return true;
    }
    return false;
}

/* AMD's runtime copies CUDA's messages, and none of the advice holds there. */
static bool is_from_rocm(const char *text)
{
    return pasted_holds(text, "HIP error") || pasted_holds(text, "ROCm error") ||
           pasted_holds(text, "hipErrorNoBinaryForGpu") ||
           pasted_holds(text, "hipErrorInvalidDeviceFunction");
}

static bool holds_in_scope(const char *text, const char *pattern, enum message_scope scope)
{
    return pasted_holds(text, pattern) && (scope == SCOPE_ANYWHERE || pasted_is(text, pattern) ||
                                           (scope == SCOPE_WITH_CUDA && mentions_cuda(text)));
}

/* Returns the causes if the text has nothing but their names. */
static unsigned causes_alone(const char *text)
{
    unsigned causes = 0;
    while (*(text += strspn(text, " \n,.:"))) {
        const char *end = NULL;
        for (enum cause cause = CAUSE_NONE + 1; !end && cause < CAUSE_COUNT; cause++)
            causes |= (end = pasted_match(text, cause_name(cause), NULL)) ? CAUSE_BIT(cause) : 0;
        if (!end)
            return 0;
        text = end;
    }
    return causes;
}

/* Returns the causes that stand where kimgshim's own text and JSON have them. */
static unsigned causes_in_diagnoses(const char *text)
{
    static const char *const forms[][2] = {
        {"error[", "]"},       {"warning[", "]"}, {"also [", "]"},
        {"kimg explain ", ""}, {"cause: ", ","},
    };
    unsigned causes = 0;
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        const char *start = pasted_find(text, text, forms[i][0]);
        for (enum cause cause = CAUSE_NONE + 1; start && cause < CAUSE_COUNT; cause++) {
            char pattern[64];
            snprintf(pattern, sizeof pattern, "%s%s%s", forms[i][0], cause_name(cause),
                     forms[i][1]);
            causes |= pasted_find(text, start, pattern) ? CAUSE_BIT(cause) : 0;
        }
    }
    return causes;
}

/* Finds names as in the table of `kimg check`, but not in paths, nor one that is plain English. */
static unsigned causes_as_words(const char *text)
{
    unsigned causes = 0;
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        const char *name = cause_name(cause);
        for (const char *at = text; strchr(name, '-') && (at = pasted_find(text, at, name)); at++) {
            if ((at == text || strchr(" \n", at[-1])) &&
                strchr(" \n,:?", *pasted_match(at, name, NULL)))
                causes |= CAUSE_BIT(cause);
        }
    }
    return causes && mentions_cuda(text) ? causes : 0;
}

static bool holds_name(const char *text, const struct cuda_error *error)
{
    return (*error->runtime_name && pasted_holds(text, error->runtime_name)) ||
           (*error->driver_name && pasted_holds(text, error->driver_name));
}

static const struct cuda_error *error_by_words(const char *text, bool doubtful)
{
    /* Names are tried first, since two errors share one message. */
    for (int by_name = 1; by_name >= 0; by_name--) {
        EACH_ITEM(const struct cuda_error, error, cuda_errors, cuda_error_count) {
            /* An error without a name has only a generic message. */
            enum message_scope scope = *error->runtime_name ? SCOPE_ANYWHERE : SCOPE_WITH_CUDA;
            if ((error->class == ERROR_MAYBE_OF_IMAGE) == doubtful &&
                (by_name ? holds_name(text, error) : holds_in_scope(text, error->message, scope)))
                return error;
        }
    }
    return NULL;
}

static const struct cuda_error *error_at(const char *at, struct extractor *form)
{
    char code[EXTRACT_SIZE];
    return extract(form, at, code) ? error_of_code((int)strtol(code, NULL, 10), false) : NULL;
}

static const struct cuda_error *error_by_number(const char *text)
{
    const struct cuda_error *error = error_at(text, &code_alone);
    for (const char *at = text; !error && (at = strpbrk(at, "cC")); at++) {
        bool ends_a_name = at > text && (ascii_is_letter(at[-1]) || strchr("/-_", at[-1]));
        if (!ends_a_name && (at[1] == 'u' || at[1] == 'U'))
            error = error_at(at, &code_in_text);
    }
    return error;
}

static unsigned causes_by_library(const char *text)
{
    static const char pattern[] = "lib{library}: cannot open shared object";
    unsigned causes = 0;
    for (const char *at = text; (at = pasted_find(text, at, pattern));) {
        struct stated stated = {0};
        at = pasted_match(at, pattern, &stated);
        if (cuda_library_is_essential(stated.library))
            causes |= CAUSE_BIT(cuda_library_is_driver(stated.library) ? CAUSE_DRIVER_MISSING
                                                                       : CAUSE_RUNTIME_MISSING);
    }
    return causes;
}

/* Treats the architectures of a build as one unit, so that the shim's own rules judge them. */
static void judge_build(struct message_match *match)
{
    struct stated *stated = &match->stated;
    struct image ends[] = {stated->lowest, stated->highest};
    struct unit unit = {.images = stated->built, .image_count = stated->built_count};
    if (!stated->built_count && stated->lowest.arch.number)
        unit = (struct unit){.images = ends, .image_count = stated->highest.arch.number ? 2 : 1};
    struct unit_fit fit = fit_unit(&unit, &(struct device){.arch = stated->gpu.arch.number});
    /* A range does not tell what lies inside it, nor a minimum what lies above it. */
    bool told = stated->built_count || fit.cause == CAUSE_DEVICE_TOO_OLD ||
                (unit.image_count == 2 && fit.cause != CAUSE_ARCH_GAP);
    if (!fit.certain || !told)
        return;
    match->causes = fit.image ? 0 : CAUSE_BIT(fit.cause);
    if (fit.image)
        match->fitting = *fit.image;
    if (fit.image && fit.image->kind == IMAGE_CUBIN)
        match->topic = TOPIC_BUILD_RUNS_UNLISTED;
}

static struct message_match match_of(const char *text, const struct known_message *message)
{
    struct message_match match = {message, .topic = message->topic, .causes = message->causes};
    struct stated *stated = &match.stated;
    const char *start = pasted_find(text, text, message->pattern);
    const char *end = pasted_match(start, message->pattern, stated);
    for (size_t i = 0; end && i < sizeof message->details / sizeof *message->details; i++) {
        const char *detail = message->details[i];
        for (const char *at = end; detail && (at = pasted_find(text, at, detail));)
            at = pasted_match(at, detail, stated);
    }
    if (!stated->target.arch.number)
        stated->target.arch = stated->gpu.arch;
    /* A version below the reader's own is refused for being wrong, and not for being new. */
    if (stated->isa && stated->isa <= stated->reader_isa) {
        match.topic = TOPIC_ISA_UNKNOWN;
        match.causes = 0;
    }
    if (message->topic == TOPIC_BUILD_LACKS_GPU && stated->gpu.arch.number)
        judge_build(&match);
    return match;
}

static void add_matches(const char *text, struct explanation *explanation)
{
    const struct cuda_error *error = explanation->error;
    unsigned speakers = 0, topics = 0;
    EACH_ITEM(const struct known_message, message, known_messages, known_message_count) {
        /* An error that was given by its name or number has the same match as its message. */
        bool is_of_error = error && pasted_is(error->message, message->pattern);
        if ((speakers >> message->speaker & 1) || (topics >> message->topic & 1) ||
            !(is_of_error || holds_in_scope(text, message->pattern, message->scope)))
            continue;
        struct message_match match = match_of(text, message);
        /* It may pick one of the causes so far, but does not overrule an error or a match. */
        bool picks = __builtin_popcount(match.causes) == 1 && (explanation->causes & match.causes);
        if (picks || (!error && !explanation->causes))
            explanation->causes = match.causes;
        speakers |= 1U << message->speaker;
        if (message->topic != TOPIC_NONE) {
            topics |= 1U << message->topic;
            explanation->matches[explanation->match_count++] = match;
        }
    }
}

static void read_output(const char *text, struct explanation *explanation)
{
    /* An error with innocent meanings is often the sequel of another, so it comes second. */
    explanation->error = error_by_words(text, false) ?: error_by_words(text, true);
    explanation->error = explanation->error ?: error_by_number(text);
    for (enum cause cause = CAUSE_NONE + 1; explanation->error && cause < CAUSE_COUNT; cause++)
        explanation->causes |=
            cause_shows_as(cause, explanation->error->code) ? CAUSE_BIT(cause) : 0;
    add_matches(text, explanation);
    if (!explanation->error && !explanation->causes)
        explanation->causes = causes_by_library(text) | causes_as_words(text);
}

bool explanation_of_text(const char *pasted, struct explanation *ret)
{
    *ret = (struct explanation){0};
    AUTO(text) clean = {0};
    pasted_clean(&clean, pasted);
    if (clean.failed)
        exit_out_of_memory();
    const char *text = text_string(&clean);
    ret->causes = causes_alone(text) | causes_in_diagnoses(text);
    if (!ret->causes && !is_from_rocm(text))
        read_output(text, ret);
    return ret->error || ret->causes || ret->match_count;
}
