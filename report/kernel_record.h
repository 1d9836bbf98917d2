/* The output of KIMG_RECORD, as text and as report lines of type "kernel". */
#pragma once

#include "base/text.h"
#include "probe/code/unit.h"
#include "probe/machine/device.h"

/* A kernel's description is made at its first use, since its unit may be gone by the exit. */
struct kernel_record {
    struct text text, json_members;
};

struct requested_kernel {
    const char *symbol;
    const char *file; /* NULL if not known */
    bool in_memory;
    const struct unit *unit;
    const struct device *device; /* NULL if not known */
};

/* `with_json` unpacks each image of the unit, to say whether it has the kernel. */
void kernel_record_init(const struct requested_kernel *kernel, bool with_json,
                        struct kernel_record *ret);
void kernel_record_deinit(struct kernel_record *record);

/* Adds the record to the list in `text`, and a report line for it to `lines`. */
void kernel_record_write(struct text *text, struct text *lines, const struct kernel_record *record,
                         unsigned long long launches);
