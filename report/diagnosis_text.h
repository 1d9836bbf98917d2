/* A diagnosis for people. Every function adds whole lines. */
#pragma once

#include "base/text.h"
#include "policy/diagnosis/diagnosis.h"

struct text_style {
    bool error; /* "error[cause]", or else "warning[cause]" */
    bool colour;
};

/* What follows "error[cause]: ", without a line end. It makes sense alone. */
void diagnosis_summary(struct text *out, const struct diagnosis *diagnosis);

void diagnosis_text(struct text *out, const struct diagnosis *diagnosis, struct text_style style);

/* The first line and the failing call, for a cause whose full text has been shown before. */
void diagnosis_recap(struct text *out, const struct diagnosis *diagnosis, struct text_style style);

/* One line, for a failure that the program may well have expected. */
void diagnosis_note(struct text *out, const struct diagnosis *diagnosis, struct text_style style);
