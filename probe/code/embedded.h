/* This module finds units in data that has no table of contents, by their magic numbers. */
#pragma once

#include "probe/code/unit.h"

struct embedded_kinds {
    bool bare;   /* containers, cubins, and PTX that defines a kernel */
    bool frames; /* zstd frames that hold one of those */
};

/* Receives each unit, on the terms of scan_visitor in scan.h. */
typedef bool embedded_visitor(void *context, struct unit *unit);

/*
 * Returns how many bytes all searches in one file may unpack or read twice. The limit bounds the
 * time spent on a hostile file, and is far above what real files need.
 */
static inline uint64_t embedded_work_limit(uint64_t file_size)
{
    return (256 << 20) + 256 * file_size;
}

/* Visits the units in `data`. Returns READ_OPAQUE if the work exceeds `*work_left`. */
enum read_result embedded_find_units(const struct source *data, struct embedded_kinds wanted,
                                     uint64_t *work_left, embedded_visitor *visit, void *context);
