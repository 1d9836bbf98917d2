/*
 * What the wrappers do when host code registers its units and symbols with the runtime. Nothing is
 * parsed until something fails.
 */
#pragma once

#include "shim/api/entries.h"

/* These two make the real call themselves. */
void **registration_add_unit(const struct call *call, const void *wrapper);
void registration_remove_unit(const struct call *call, void **unit);

void registration_add_symbol(void **unit, const struct registered_symbol *symbol);
