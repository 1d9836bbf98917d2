/* Turns the user's paths into findings: walks folders, opens archives, and uses every core. */
#pragma once

#include "probe/cli/input/input_file.h"

/* The most entries below one folder, or in one archive with all those inside it. */
#define SURVEY_ENTRY_LIMIT 2000000

struct survey {
    struct finding *findings; /* in the order of the inputs, then of their paths */
    const struct examiner *examiner;
};

/*
 * There is a finding for each file with a result or a trouble, and for each input that gave no
 * other. Symbolic links are followed unless they lead back up; a file counts once, under its own
 * name if that is met; FIFOs, sockets and devices in a folder are passed over.
 */
void survey_init(char *const *paths, size_t count, const struct examiner *examiner,
                 struct survey *ret);
void survey_deinit(struct survey *survey);
