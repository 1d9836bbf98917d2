/*
 * A unit is what the driver loads in one go and picks one image from: a fat binary container, or a
 * bare cubin or PTX text. Reading a container touches headers only and unpacks nothing.
 */
#pragma once

#include "probe/code/image.h"

/* The most images in one container. Real ones hold about ten. */
#define UNIT_IMAGE_LIMIT 4096

enum unit_form {
    UNIT_CONTAINER,
    UNIT_CUBIN,
    UNIT_PTX,
    UNIT_FOREIGN, /* not device code; `damage` says what it is instead */
};

struct unit {
    enum unit_form form;
    struct source source; /* exactly the unit's bytes; empty if only the headers were kept */
    struct image *images;
    size_t image_count;
    /* For the output of a device link: the relocatable units that the driver can link again. */
    struct unit *parts;
    size_t part_count;
    const char *damage; /* a static phrase; `images` then holds those before the damage */
    void *owned_bytes;
};

/*
 * Reads the unit at the start of `source`, which may go on beyond it. READ_DAMAGED sets `damage`.
 * `ret` is safe to deinit whatever the result, and borrows the source's bytes or descriptor.
 */
enum read_result unit_init(const struct source *source, struct unit *ret);
void unit_deinit(struct unit *unit);

/* Moves `part` into `unit`. On false (out of memory) it is still the caller's. */
bool unit_add_part(struct unit *unit, struct unit *part);

/* Makes the unit and its parts independent of the memory they were read from, by copying it. */
bool unit_copy_bytes(struct unit *unit);

/* The same by forgetting it: the headers remain, and the images can no longer be unpacked. */
void unit_drop_bytes(struct unit *unit);

/* Whether any image defines a kernel. Stops unpacking at the first one that does. */
enum answer unit_has_kernels(const struct unit *unit);

/* The kernels of one image that has any. */
void unit_each_kernel(const struct unit *unit, kernel_visitor *visit, void *context);
