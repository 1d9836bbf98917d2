/* Builds a fat binary container that NVIDIA's tools accept. See docs/formats.md. */
#pragma once

#include "probe/code/unit.h"

/* Zero is a writer with no entries. After any failure `failed` is set and nothing more is added. */
struct fatbin_writer {
    uint8_t *bytes; /* a whole container after every call; the caller frees it */
    size_t size;
    bool failed;
};

/* Uncompressed. `image` gives the kind, the target and the ISA; `options` are for PTX. */
void fatbin_add(struct fatbin_writer *writer, const struct image *image, struct cursor payload,
                struct cursor options);

/* An image of `unit`; if that is a container, with its entry unchanged. */
void fatbin_add_copy(struct fatbin_writer *writer, const struct unit *unit,
                     const struct image *image);
