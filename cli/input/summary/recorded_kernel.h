/* Reads a report line of type "kernel", which KIMG_RECORD writes, back into a unit's headers. */
#pragma once

#include "base/text.h"
#include "cli/input/report_files.h"
#include "probe/code/unit.h"

/* The strings are borrowed from the line, and may be NULL. */
struct recorded_kernel {
    const char *symbol, *file;
    bool in_memory;
    bool has_device;
    unsigned arch; /* of the GPU that it was recorded on */
    struct unit unit;
    bool *lacks_kernel; /* For each image, whether it is known not to define the kernel. */
};

void recorded_kernel_init(const json_t *line, struct recorded_kernel *ret);
void recorded_kernel_deinit(struct recorded_kernel *kernel);

/* Adds a key that is the same for this kernel on every rank, whatever the rank's GPU. */
void recorded_kernel_identity(struct text *out, const json_t *line);

/* Reads a target such as "sm_90a". Any other text, and NULL, gives an image of an unknown kind. */
struct image image_of_label(const char *target);

/* Adds the object's "images" to a unit. They borrow their `damage` from `object`. */
void unit_read_images(const json_t *object, struct unit *ret);
