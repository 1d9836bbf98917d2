/* Bytes placed against an unmapped page, so that reading past their end faults. */
#pragma once

#include "probe/code/unit.h"

/* The copy lasts until the next call. */
struct source guarded_copy(const void *bytes, size_t size);

/* A file of tests/fixtures, in writable memory that is never freed. */
struct source fixture_bytes(const char *name);

/* The same as a unit, which must read without damage. */
struct unit fixture_unit(const char *name);
