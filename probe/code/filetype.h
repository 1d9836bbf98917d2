/* What a file is by its first bytes, and what its name claims. */
#pragma once

#include "base/source.h"

/* Enough for a tar header, and for the banner that nvcc puts before PTX. */
#define FILETYPE_HEAD_SIZE 1024

enum filetype {
    FILE_OTHER,
    FILE_HOST,   /* ELF, PE or a static library */
    FILE_DEVICE, /* a fat binary, a cubin or PTX */
    FILE_ZIP,
    FILE_TAR, /* or anything compressed as tar files are */
};

enum filetype filetype_of_head(struct cursor head);
enum filetype filetype_of_source(const struct source *source);

enum claim {
    CLAIM_NONE,
    CLAIM_TEXT,    /* source code and the like, which is not worth opening */
    CLAIM_HOST,    /* .so, .dll ... */
    CLAIM_PTX,     /* other programs use this ending too */
    CLAIM_DEVICE,  /* .cubin, .fatbin */
    CLAIM_PACKAGE, /* a wheel or a conda package */
};

enum claim filetype_claim(const char *name);

/* Whether a file of type FILE_OTHER is the wreck of the code that its name claims. */
bool filetype_is_wreck(enum claim claim, struct cursor head);
