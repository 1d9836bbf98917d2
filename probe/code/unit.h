/*
 * This folder reads device code. An image is code for one target. A unit is what the driver loads
 * in one call and picks one image from: a fat binary container, a bare cubin, a PTX text, Tile IR
 * or LTO IR. A file holds any number of units, which scan.h finds. Reading a container touches only
 * its headers, and an image is unpacked only on request, because libraries hold gigabytes of them.
 * The members of a concatenated entry count as images of the container.
 */
#pragma once

#include "probe/code/image.h"

/* A container with more images counts as damaged. Real ones hold about ten. */
#define UNIT_IMAGE_LIMIT 4096

enum unit_form {
    UNIT_CONTAINER,
    UNIT_CUBIN,
    UNIT_PTX,
    UNIT_BINARY_IR, /* Tile IR or LTO IR */
    UNIT_FOREIGN,   /* not device code; `damage` says what it is instead */
};

struct unit {
    enum unit_form form;
    struct source source; /* exactly the unit's bytes; empty if only the headers were kept */
    struct image *images;
    size_t image_count;
    /* After a device link, these are the relocatable units that the driver can link again. */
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

/* Moves `part` into `unit`. Returns false if memory ran out; the caller then still owns `part`. */
bool unit_add_part(struct unit *unit, struct unit *part);

/* Copies the bytes of the unit and its parts, so that they outlive their source. */
bool unit_copy_bytes(struct unit *unit);

/*
 * Detaches the unit and its parts from their source without copying. The headers remain, but the
 * images can no longer be unpacked.
 */
void unit_drop_bytes(struct unit *unit);

/* Tells whether any image defines a kernel. It stops unpacking at the first one that does. */
enum tristate unit_has_kernels(const struct unit *unit);

/* Visits the kernels of one image that has any, preferring a cubin. */
void unit_each_kernel(const struct unit *unit, kernel_visitor *visit, void *context);

/* Whether the bytes are a Git LFS pointer in place of the device code. */
bool unit_is_lfs_pointer(const struct unit *unit);
