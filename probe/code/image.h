/* One piece of device code for one target: what its headers say, and how to get at its bytes. */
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

/* The unpacked bytes. `ret` is safe to deinit whatever the result. */
enum read_result image_unpack(const struct source *source, const struct image *image,
                              struct blob *ret);

/* Unpacks the image and checks its structure, filling in `toolkit`, `isa` and `damage`. */
enum read_result image_inspect(const struct source *source, struct image *image);

enum read_result image_each_kernel(const struct source *source, const struct image *image,
                                   kernel_visitor *visit, void *context);

enum answer {
    ANSWER_NO,
    ANSWER_YES,
    ANSWER_UNKNOWN,
};

/* Whether the image defines the kernel `symbol`; any kernel at all if `symbol` is NULL. */
enum answer image_has_kernel(const struct source *source, const struct image *image,
                             const char *symbol);
