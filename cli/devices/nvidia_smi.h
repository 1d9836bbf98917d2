/*
 * This module reads what nvidia-smi prints for people: its table, and the output of -L and -q. It
 * keeps no state and allows a prefix on each line, so it also finds these lines among other text.
 */
#pragma once

#include "cli/common/extractor.h"

/* A member is "" if the line does not give it. */
struct smi_line {
    char gpu[EXTRACT_SIZE];    /* It ends in "..." if the table cut it off. */
    char branch[EXTRACT_SIZE]; /* the driver's: "570" */
    char cuda[EXTRACT_SIZE];   /* only from the banner, since others may mean a toolkit: "12.8" */
};

/* `line` has no line break. */
void nvidia_smi_read_line(const char *line, struct smi_line *ret);
