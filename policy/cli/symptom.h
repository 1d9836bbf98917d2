/* Finds the causes that can lie behind an error message, for `kimg explain`. */
#pragma once

#include "policy/tables/causes.h"
#include "policy/tables/cuda_errors.h"

/* A set of causes has one bit for each. */
#define CAUSE_BIT(cause) (1U << (cause))

_Static_assert(CAUSE_COUNT < 32, "a set of causes needs a wider type");

struct symptom {
    const struct cuda_error *error; /* NULL if the text names none */
    unsigned causes;
};

/*
 * Takes a cause's name, an error's number or name, or pasted output. Returns false if it is none.
 */
bool symptom_of_text(const char *text, struct symptom *ret);
