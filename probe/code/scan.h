/* Finds the units inside a file. */
#pragma once

#include "probe/binary/host_sections.h"
#include "probe/code/unit.h"

/* What to look for; in rising order of cost. */
enum scan_scope {
    SCAN_SECTIONS = 1, /* containers in the fat binary sections: headers only */
    SCAN_DATA = 2,     /* containers, bare cubins and bare PTX in the other data, all read */
    SCAN_FRAMES = 4,   /* the same inside bare zstd frames, which have to be unpacked */
    SCAN_ALL = SCAN_SECTIONS | SCAN_DATA | SCAN_FRAMES,
};

/*
 * Gets each unit, damaged ones too. `unit->source.start` is its place in the file, unless it came
 * out of a zstd frame and so has `owned_bytes`. The visitor may keep the unit by moving it out and
 * zeroing `*unit`. Returning false ends the scan.
 */
typedef bool scan_visitor(void *context, struct unit *unit, const struct host_section *section);

/*
 * Scans a host file (ELF, PE, static library), or a file that is device code itself, whose units
 * count as SCAN_SECTIONS and PLACE_FATBIN. Unless READ_OK, `*why_ret` is a static phrase.
 */
enum read_result scan_file(const struct source *file, unsigned scope, scan_visitor *visit,
                           void *context, const char **why_ret);

typedef bool unit_visitor(void *context, struct unit *unit, enum unit_place place);

/* scan_file with SCAN_SECTIONS. */
enum read_result scan_sections(const struct source *file, unit_visitor *visit, void *context);

/* scan_file with all the rest. */
enum read_result scan_elsewhere(const struct source *file, unit_visitor *visit, void *context);
