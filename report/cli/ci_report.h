/*
 * A result in words, ready for any of the CI formats. Every text in it is inert already (see
 * text_add_safe), so a format only has to escape its own markup.
 */
#pragma once

#include "base/text.h"

enum grade {
    GRADE_PASS,
    GRADE_WARNING,
    GRADE_UNKNOWN,
    GRADE_FAILURE,
    GRADE_COUNT,
};

struct sheet_entry {
    enum grade grade;
    struct text code;    /* a cause or a verdict */
    struct text subject; /* the file, and perhaps the GPU */
    struct text summary; /* one line without its end */
    struct text details; /* whole lines that make sense alone; empty for a pass */
};

struct sheet {
    const char *name;
    struct sheet_entry *entries;
    size_t count;
    struct text conclusion; /* whole lines */
};

void sheet_deinit(struct sheet *sheet);

/* Valid until the next is added. */
struct sheet_entry *sheet_add(struct sheet *sheet, enum grade grade, const char *code);

/* Whether memory ran out for any of its texts. */
bool sheet_failed(const struct sheet *sheet);

/* "ok", "warning", "unknown" or "error". */
const char *grade_name(enum grade grade);

void sheet_text(struct text *out, const struct sheet *sheet);
void sheet_junit(struct text *out, const struct sheet *sheet);
void sheet_github(struct text *out, const struct sheet *sheet);
void sheet_markdown(struct text *out, const struct sheet *sheet);
