/* Identifies a package. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum package_manager {
    MANAGER_PIP,
    MANAGER_UV,
    MANAGER_CONDA,
    MANAGER_DPKG,
    MANAGER_PACMAN,
    MANAGER_RPM,
};

struct package {
    enum package_manager manager;
    char name[96];
    char version[80];  /* as its manager writes it: "2.8.0+cu128", "1:1.7.1-3" */
    char build[64];    /* a wheel's platform tag or conda's build string; "" if not known */
    unsigned cuda;     /* that a PyTorch wheel was built with (see VERSION); 0 if not known */
    bool built_nearby; /* from source by its user, and not taken from an index */
};

/* "pip", "uv", "conda", "dpkg", "pacman" or "rpm". */
const char *package_manager_name(enum package_manager manager);

/* From a path that ends in a wheel's or a conda package's name, or in a .dist-info folder's. */
bool package_of_name(const char *path, struct package *ret);

/*
 * For files that are seen only inside an archive: `member` is the path of a .dist-info/METADATA,
 * an info/index.json or a conda-meta/NAME.json, and `text` its NUL-terminated start.
 */
bool package_of_metadata(const char *member, const char *text, struct package *ret);

/* 12.8 for a text that holds "+cu128"; 0 without such a tag. */
unsigned package_cuda_of_version(const char *version);

/* Ignores case and the difference between '-', '_' and '.', as Python's indexes do. */
bool package_is(const struct package *package, const char *name);
