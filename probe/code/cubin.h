/* Machine code for one GPU: an ELF file for machine 190, in ELF ABI 7 or 8. See docs/formats.md. */
#pragma once

#include "probe/code/image_types.h"

/*
 * Fills in `arch`, `virtual_arch`, `toolkit` and `damage`. The target is set whenever the file
 * header is readable, also if the rest is cut off. READ_OPAQUE for an ABI that is not known.
 */
enum read_result cubin_describe(struct cursor bytes, struct image *ret);

/* The version in what ptxas says of itself ("... release 12.9, V12.9.86"), or 0. */
unsigned toolkit_of_banner(struct cursor banner);

enum read_result cubin_each_kernel(struct cursor bytes, kernel_visitor *visit, void *context);
