/* This plays a third-party dlsym hook, like those of overlays and GPU schedulers. */
#include <dlfcn.h>
#include <string.h>

typedef void *lookup(void *handle, const char *name);

static void marker(void)
{
}

void *dlsym(void *handle, const char *name)
{
    static lookup *next;

    if (strcmp(name, "only_the_other_knows") == 0)
        return marker;
    if (!next) {
        next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
#ifdef CHAINING
        next = next(RTLD_NEXT, "dlsym");
#endif
    }
    return next(handle, name);
}
