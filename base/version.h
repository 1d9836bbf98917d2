/*
 * A version of CUDA, of the PTX ISA or of a package is one number, encoded as cuDriverGetVersion
 * does it: 12.4 is 12040. The number 0 means that the version is not known.
 */
#pragma once

#include "base/cursor.h"

#include <stdio.h>

#define VERSION(major, minor) ((major)*1000U + (minor)*10U)
#define VERSION_MAJOR(version) ((version) / 1000U)
#define VERSION_MINOR(version) ((version) % 1000U / 10U)

/*
 * Reads "MAJOR.MINOR" or a bare "MAJOR", and leaves the cursor after it. Returns 0 if a number is
 * missing, or if the minor version is too large for the encoding.
 */
static inline unsigned version_read(struct cursor *c)
{
    unsigned major = cursor_decimal(c);
    unsigned minor = cursor_accept(c, ".") ? cursor_decimal(c) : 0;
    return c->failed || minor > 99 ? 0 : VERSION(major, minor);
}

/* Reads the version at the start of `string`, which may be NULL. */
static inline unsigned version_of_string(const char *string)
{
    struct cursor c = cursor_of_string(string);
    return version_read(&c);
}

/* A short string that is returned by value. It lasts until the end of the calling statement. */
struct label {
    char text[24];
};

/* Returns a label such as "12.4". */
static inline struct label version_label(unsigned version)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%u.%u", VERSION_MAJOR(version),
             VERSION_MINOR(version));
    return label;
}
