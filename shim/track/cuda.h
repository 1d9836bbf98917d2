/* The libcuda that the program loaded. The shim never loads or initialises one itself. */
#pragma once

#include "probe/machine/device.h"
#include "shim/api/entries.h"

/* The real function, or NULL. */
void *driver_function(const char *name);

/* NULL if none is loaded. */
const char *driver_path(void);

struct gpus {
    struct device *all;
    size_t count;
    const struct device *current; /* NULL if the calling thread has none */
};

/* Asks CUDA, so no lock may be held. With no `call`, only the driver is asked. */
void gpus_init(const struct call *call, struct gpus *ret);
void gpus_deinit(struct gpus *gpus);

bool driver_loads_lazily(void);

/* What the driver has just logged on this thread, or NULL. The caller frees it. */
char *driver_take_log(void);

/* Around cuInit. */
void driver_will_start(const struct call *call);
void driver_started(const struct call *call);

/* Wraps what cuGetProcAddress or cudaGetDriverEntryPoint stored. `version` is 0 if not known. */
void driver_gave_procedure(const struct call *call, const char *name, void **function,
                           unsigned version);
