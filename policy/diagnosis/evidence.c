#include "policy/diagnosis/evidence.h"

#include <stdlib.h>

static void gather_driver(struct evidence *evidence, struct diagnosis *d, const char *libcuda)
{
    char *loaded = libcuda ? NULL : library_loaded("libcuda.so");
    if (driver_init(libcuda ? libcuda : loaded, NULL, &evidence->driver))
        d->driver = &evidence->driver;
    free(loaded);
    /* Code in a form that no rule covers, such as Tile IR, is compiled by the driver too. */
    if (d->driver && d->cause == CAUSE_UNEXPLAINED && !d->image && driver_absent_part(d->driver))
        d->cause = CAUSE_JIT_MISSING;
}

void evidence_gather(struct evidence *evidence, struct diagnosis *d, const char *libcuda)
{
    *evidence = (struct evidence){0};
    d->visible_devices = getenv("CUDA_VISIBLE_DEVICES");
    if (d->file && !d->package && package_of_file(d->file, &evidence->package))
        d->package = &evidence->package;
    d->uses_torch = d->file && library_is_needed_by("libc10.so", d->file);
    char *nvrtc = d->in_memory ? library_loaded("libnvrtc.so") : NULL;
    if (nvrtc)
        d->nvrtc = library_version(nvrtc);
    free(nvrtc);
    if (!d->driver && d->code == ERROR_JIT_NOT_FOUND)
        gather_driver(evidence, d, libcuda);
}

void evidence_deinit(struct evidence *evidence)
{
    driver_deinit(&evidence->driver);
}
