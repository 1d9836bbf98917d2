/* Cuts an ELF file, a PE file or a static library into the parts that can hold device code. */
#pragma once

#include "base/source.h"

enum unit_place {
    PLACE_FATBIN,      /* .nv_fatbin: registered with the runtime when the file is loaded */
    PLACE_RELOCATABLE, /* __nv_relfatbin: input of a device link */
    PLACE_ELSEWHERE,   /* data that the program hands to the driver itself */
};

struct host_section {
    struct source bytes;
    const char *name; /* "" for a file that has no sections */
    enum unit_place place;
    bool linked;         /* it is in an executable or a shared library */
    bool already_linked; /* relocatable code beside the .nv_fatbin that a device link made of it */
};

/* Anything but READ_OK ends the walk and becomes its result. */
typedef enum read_result section_visitor(void *context, const struct host_section *section);

/*
 * Sets `*why_ret` to a static phrase if the file's own structure is damaged or opaque.
 * A file of any other format is one region.
 */
enum read_result host_sections_each(const struct source *file, section_visitor *visit,
                                    void *context, const char **why_ret);
