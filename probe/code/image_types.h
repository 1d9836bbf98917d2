/* The types that image.h shares with the readers of each format, which it calls. */
#pragma once

#include "base/source.h"
#include "base/version.h"

/* The largest image that is unpacked. The largest real ones are a tenth of this. */
#define IMAGE_SIZE_LIMIT (1ULL << 31)

/* The longest kernel name that is passed on whole. */
#define KERNEL_NAME_LIMIT (1U << 20)

/* A target such as sm_90a: `number` is 90, and `suffix` is 'a', 'f' or 0. */
struct arch {
    unsigned number;
    char suffix;
};

enum image_kind {
    IMAGE_CUBIN,
    IMAGE_PTX,
    IMAGE_LTO,
    IMAGE_UNKNOWN,
};

enum packing {
    PACKING_NONE,
    PACKING_LZ4,
    PACKING_ZSTD,
    PACKING_OPAQUE, /* obfuscated, or compressed in an unknown way */
};

struct image {
    enum image_kind kind;
    enum packing packing;
    struct arch arch;
    unsigned isa; /* PTX only */
    /* Cubins only; known once the payload has been inspected. */
    unsigned toolkit, virtual_arch;
    /* Offsets are into the source that the image was read from. */
    uint64_t offset, size, unpacked_size;
    uint64_t options_offset, options_size; /* compiler options of a PTX entry */
    const char *damage;                    /* a static phrase, or NULL */
};

/* Gets each kernel's symbol, which is not NUL-terminated. Returning false ends the walk. */
typedef bool kernel_visitor(void *context, const char *symbol, size_t length);
