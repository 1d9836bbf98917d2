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

enum type_by_name {
    BY_NAME_NONE,
    BY_NAME_TEXT,    /* source code and the like, which is not worth opening */
    BY_NAME_HOST,    /* .so, .dll ... */
    BY_NAME_PTX,     /* other programs use this ending too */
    BY_NAME_DEVICE,  /* .cubin, .fatbin */
    BY_NAME_PACKAGE, /* a wheel or a conda package */
};

enum type_by_name filetype_by_name(const char *name);

/* Whether a file of type FILE_OTHER is the wreck of the code that its name claims. */
bool filetype_is_damaged(enum type_by_name by_name, struct cursor head);
