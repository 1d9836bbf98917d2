/* What the fuzz targets share. A broken promise of a parser ends the run, as a crash does. */
#pragma once

#include "probe/code/unit.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Reads every byte, so that the sanitizer sees a result that points outside. */
void touch(const void *bytes, size_t size);
void touch_string(const char *string);
bool touch_kernel(void *context, const char *symbol, size_t length);

/* Unpacks, inspects and judges all of a unit. */
void exercise_unit(struct unit *unit);

/* A path to a file with these bytes. Both results last until the next call. */
const char *as_file(const uint8_t *bytes, size_t size, struct source *ret);

/* Lists and judges a file. Returns its path, as as_file does. */
const char *exercise_host_file(const uint8_t *bytes, size_t size);
