/*
 * This folder finds facts about the machine and draws no conclusion from them. A device (device.h)
 * is a GPU with the driver's version and the variables that decide what it can load; it comes from
 * libcuda or from a name. library.h predicts the loader's search. This module finds out how the
 * driver is installed from files and variables alone, so it works where CUDA does not start.
 */
#pragma once

#include "probe/machine/libcuda.h"
#include "probe/machine/library.h"

#define DRIVER_SONAME "libcuda.so.1"
#define DRIVER_PART_LIMIT 4

enum driver_kind {
    DRIVER_ABSENT,
    DRIVER_HOST,
    DRIVER_STUB,   /* the toolkit's stub, which is only for linking */
    DRIVER_COMPAT, /* from a forward-compatibility package */
};

enum container_kind {
    CONTAINER_NONE,
    CONTAINER_DOCKER,
    CONTAINER_PODMAN,
    CONTAINER_APPTAINER,
    CONTAINER_KUBERNETES,
};

/* A driver part is a library that libcuda loads when it compiles code. */
struct driver_part {
    const char *name;
    bool present;
};

struct driver {
    struct library library; /* the libcuda in use, or the one that would be */
    enum driver_kind kind;
    char release[16];       /* the library's, such as "575.57.08"; "" if its name does not say */
    char kernel_module[16]; /* the kernel module's release; "" if none is loaded */
    struct library other;   /* a host libcuda that is not in use, or no path */
    unsigned cuda;          /* from cuDriverGetVersion, if the caller fills it in; else 0 */
    struct driver_part parts[DRIVER_PART_LIMIT]; /* those that this release comes with */
    size_t part_count;
    enum container_kind container;
    bool wsl;
    const char *library_path; /* LD_LIBRARY_PATH, borrowed from the environment; or NULL */
};

/*
 * Describes the installation. `loaded` is the path of this process's libcuda, or NULL to find the
 * one that the loader would take. Returns false if memory ran out. `ret` is safe to deinit whatever
 * the result.
 */
bool driver_init(const char *loaded, rpath_file_list rpath_files, struct driver *ret);
void driver_deinit(struct driver *driver);

/* Classifies the libcuda at `path` by the names of its folders, without following links. */
enum driver_kind driver_kind_of_path(const char *path);

/* Returns the name of the first part that is not on disk, or NULL. */
const char *driver_absent_part(const struct driver *driver);

/* Visits the model of each GPU that the kernel module lists. This needs no working libcuda. */
void driver_each_gpu_model(void (*visit)(void *context, const char *model), void *context);

/* This holds what the driver reports about the machine. cli/devices/machine.h fills it in. */
struct machine {
    struct driver driver;
    char load_error[256]; /* dlerror's message if libcuda exists but does not load */
    int init_code;        /* from cuInit; 0 also if there is no libcuda to ask */
    struct device devices[DEVICE_LIMIT];
    size_t device_count;
};
