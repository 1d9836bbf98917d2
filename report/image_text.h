/* Targets, versions, and why an image does or does not fit. */
#pragma once

#include "base/text.h"
#include "policy/fit/fit.h"

/* Starts a row of a diagnosis; "" continues the row above. */
void begin_row(struct text *out, const char *name);

/* "12.2" */
void describe_version(struct text *out, unsigned version);

/* "sm_90a", "compute_80", "lto_75", or "unknown_120" for an unknown kind of image. */
void describe_target(struct text *out, const struct image *image);

void describe_fit(struct text *out, const struct image *image, const struct device *device);

/* Orders by kind, then architecture; for qsort over `struct image`. */
int image_order(const void *left, const void *right);

/* "device sm_50 vs image sm_35 sm_37 sm_52+", for a unit in which no architecture fits. */
void describe_mismatch(struct text *out, const struct unit *unit, const struct device *device);
