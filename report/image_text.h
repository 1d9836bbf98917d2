/* Describes targets, versions, and why an image does or does not fit. */
#pragma once

#include "policy/fit/fit.h"
#include "report/rows.h"

/*
 * Returns "sm_90a", "compute_80", "lto_75", "tileir_90", or "unknown_120" for an unknown kind of
 * image. Bare Tile IR has no target, and is "tileir".
 */
struct label target_label(const struct image *image);

void describe_fit(struct text *out, const struct image *image, const struct device *device);

/* Adds "device sm_50 vs image sm_35 sm_37 sm_52+", for a unit in which no architecture fits. */
void describe_mismatch(struct text *out, const struct unit *unit, const struct device *device);

/* Adds "GeForce RTX 3090 (sm_86)", or just "sm_86". */
void describe_device(struct text *out, const struct device *device);
