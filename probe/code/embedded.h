/* Finds units in data that has no table of contents, by their first bytes. */
#pragma once

#include "probe/code/unit.h"

struct embedded_kinds {
    bool bare;   /* containers, cubins, and PTX that defines a kernel */
    bool frames; /* zstd frames that hold one of those */
};

/* As scan_visitor. */
typedef bool embedded_visitor(void *context, struct unit *unit);

/* How many bytes the searches in a file may unpack or read twice: far more than any real one's. */
static inline uint64_t embedded_work_limit(uint64_t file_size)
{
    return (256 << 20) + 256 * file_size;
}

/* READ_OPAQUE if false starts and frames use up `*work_left`. */
enum read_result embedded_find_units(const struct source *data, struct embedded_kinds wanted,
                                     uint64_t *work_left, embedded_visitor *visit, void *context);
