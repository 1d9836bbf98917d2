/*
 * A program that looks a function up, with dlsym or cuGetProcAddress, gets a wrapper in its place.
 * Each entry point has a few such wrappers, and each of those calls the function in its own slot.
 */
#pragma once

#include "shim/api/entries.h"

/* One entry point can stand for this many different functions at a time. */
#define SLOT_COUNT 6

extern void *slots[ENTRY_COUNT][SLOT_COUNT] __attribute__((visibility("hidden")));

/* Returns the slot that now holds `real`, or SLOT_COUNT if none is free or `real` is a wrapper. */
size_t slot_claim(enum entry entry, void *real);

/*
 * Returns the row for what cuGetProcAddress gave as `real`, or ENTRY_COUNT if its signature is not
 * known. `version` is the CUDA version that the program asked for, or 0.
 */
enum entry entry_of_procedure(const char *name, unsigned version, const void *real);
