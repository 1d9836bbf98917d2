/* The loader's functions that the shim stands in front of: dlsym, dlerror and dlclose. */
#pragma once

/*
 * The first definition in the global scope after the shim; `version` may be NULL.
 * What the program's next dlerror returns stays as it was.
 */
void *dl_find_next(const char *name, const char *version);
