/* Libraries that come with an installation and may well not fit, because nobody calls them then. */
#pragma once

enum optional_kind {
    OPTIONAL_FEATURE,     /* called only on the GPUs that it supports */
    OPTIONAL_ALTERNATIVE, /* one of several builds; optional if another that matches passes */
    OPTIONAL_DRIVER,      /* replaced by the host's own, so even damage does not matter */
};

struct optional_library {
    char pattern[40]; /* for the file's name, as for fnmatch */
    enum optional_kind kind;
    const char *reason;
};

/* NULL for every other file. */
const struct optional_library *optional_library_of(const char *file_name);
