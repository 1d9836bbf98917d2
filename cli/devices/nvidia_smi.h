/*
 * This module reads what nvidia-smi prints for people: its table, and the output of -L and -q. It
 * keeps no state and allows a prefix on each line, so it also finds these lines among other text.
 */
#pragma once

#include "cli/common/extractor.h"
#include "cli/devices/driver_version.h"

struct smi_line {
    /* The table's banner sets both members. Elsewhere "CUDA Version" may mean a toolkit. */
    struct written_driver driver;
    char gpu[EXTRACT_SIZE]; /* "" if there is none; it ends in "..." if the table cut it off */
};

/* Returns true if the line, which has no line break, names a GPU or the driver's version. */
bool nvidia_smi_read_line(const char *line, struct smi_line *ret);
