/* How each ecosystem is told which GPUs to build for, and where CUDA's libraries come from. */
#pragma once

#include "probe/package/package.h"

/* How one architecture is written. */
enum notation {
    NOTATION_NONE,     /* closed source: it cannot be rebuilt */
    NOTATION_DOTTED,   /* 8.6 */
    NOTATION_NUMBER,   /* 86 */
    NOTATION_SM,       /* sm_86 */
    NOTATION_GENERATE, /* arch=compute_86,code=sm_86 */
    NOTATION_GENCODE,  /* -gencode=arch=compute_86,code=sm_86 */
};

/* The setting is `before`, the architectures with `separator` between them, and `after`. */
struct build_flag {
    char packages[96], files[160]; /* shell patterns with spaces between them */
    enum notation notation;
    char separator[2];
    char before[64], after[40];
};

/* Either argument may be NULL. If nothing better is known, the recipe is nvcc's own flag. */
const struct build_flag *build_flag_for(const struct package *package, const char *file,
                                        bool uses_torch);

struct cuda_library {
    char library[24];
    char pip[32], conda[24]; /* what to ask each for; "" if it has none */
};

/* NULL if the table lacks the library, which is given by its soname. */
const struct cuda_library *cuda_library_of(const char *library);

/* Whether a program cannot compute without the library that has this file name. */
bool cuda_library_is_essential(const char *library);
