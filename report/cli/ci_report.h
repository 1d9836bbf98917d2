/*
 * A result in words, ready for any of the CI formats. Every text in it is inert already (see
 * text_add_safe), so a format only has to escape its own markup.
 */
#pragma once

#include "base/text.h"

enum level {
    LEVEL_PASS,
    LEVEL_WARNING,
    LEVEL_UNKNOWN,
    LEVEL_FAILURE,
    LEVEL_COUNT,
};

struct ci_entry {
    enum level level;
    struct text code;    /* a cause or a verdict */
    struct text subject; /* the file, and perhaps the GPU */
    struct text summary; /* one line without its end */
    struct text details; /* whole lines that make sense alone; empty for a pass */
};

struct ci_report {
    const char *name;
    struct ci_entry *entries;
    size_t count;
    struct text conclusion; /* whole lines */
};

void ci_report_deinit(struct ci_report *report);

/* Valid until the next is added. */
struct ci_entry *ci_report_add(struct ci_report *report, enum level level, const char *code);

/* Whether memory ran out for any of its texts. */
bool ci_report_failed(const struct ci_report *report);

/* "ok", "warning", "unknown" or "error". */
const char *level_name(enum level level);

void ci_report_text(struct text *out, const struct ci_report *report);
void ci_report_junit(struct text *out, const struct ci_report *report);
void ci_report_github(struct text *out, const struct ci_report *report);
void ci_report_markdown(struct text *out, const struct ci_report *report);
