/* From what a program printed to the causes that can lie behind it. */
#pragma once

#include "policy/tables/causes.h"
#include "policy/tables/cuda_errors.h"

/* A set of causes. */
#define CAUSE_BIT(cause) (1U << (cause))

struct symptom {
    const struct cuda_error *error; /* NULL if the text names none */
    unsigned causes;
};

/* Takes a cause's name, an error's number or name, or pasted output. False if it finds none. */
bool symptom_of_text(const char *text, struct symptom *ret);
