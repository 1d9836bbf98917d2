/* Finds units in data that has no table of contents, by their first bytes. */
#pragma once

#include "probe/code/unit.h"

struct search_for {
    bool bare;   /* containers, cubins, and PTX that defines a kernel */
    bool frames; /* zstd frames that hold one of those */
};

/* As scan_visitor. */
typedef bool search_visitor(void *context, struct unit *unit);

/* How many bytes the searches in a file may unpack or read twice: far more than any real one's. */
static inline uint64_t search_allowance(uint64_t file_size)
{
    return (256 << 20) + 256 * file_size;
}

/* READ_OPAQUE if false starts and frames use up `*work_left`. */
enum read_result search_units(const struct source *data, struct search_for wanted,
                              uint64_t *work_left, search_visitor *visit, void *context);
