/*
 * A device is a GPU with a driver, and every verdict is given for one. This folder turns what users
 * have at hand into a list of devices: names, compute capabilities and groups, the output of
 * nvidia-smi or Slurm, a spreadsheet of those, or else this machine. A wrong list gives a wrong
 * answer, so a line that may stand for a GPU is either understood or refused, and never skipped.
 */
#pragma once

#include "base/cursor.h"
#include "cli/devices/driver_version.h"
#include "probe/machine/libcuda.h"

#define DEVICE_LIST_LIMIT 256

/* Named GPUs with the same name, architecture and driver appear only once in a list. */
struct device_list {
    struct device devices[DEVICE_LIST_LIMIT];
    size_t count;
};

enum device_error_kind {
    DEVICE_OK,
    DEVICE_NOT_UNDERSTOOD, /* see `word` */
    DEVICE_BAD_DRIVER,     /* see `word` */
    DEVICE_CONTRADICTED,   /* The GPU `word` does not have the capability `number`. */
    DEVICE_NO_MODEL,       /* Slurm gives only the count `word`. */
    DEVICE_NONE_GIVEN,
    DEVICE_TOO_MANY,
};

struct device_error {
    enum device_error_kind kind;
    size_t line; /* in a table, from 1 */
    char word[128], number[128];
};

/* Parses a capability such as "sm_86", "8.6", "8,6" or "86", or returns 0. Not for threads. */
unsigned device_arch_of_text(const char *text);

/* If the driver is given by its branch, the caller must still set `device->driver` from that. */
void device_name_driver(struct device *device, struct written_driver driver);

/* Returns false if the list is full. */
bool device_list_add(struct device_list *list, const struct device *device);

/*
 * These two add GPUs to the list, each with its driver if a table has a column for that. On failure
 * they set `ret` and leave the list unchanged, unless they have filled it.
 */
bool device_list_add_text(struct device_list *list, const char *text, struct device_error *ret);
bool device_list_add_table(struct device_list *list, struct cursor bytes, struct device_error *ret);
