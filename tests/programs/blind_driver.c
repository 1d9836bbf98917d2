/*
 * This library is preloaded ahead of the stand-in. It answers each load with BLIND_ANSWER and reads
 * no argument, so a crash on bad arguments must be the shim's fault.
 */
#include <stdlib.h>

static int answer(void)
{
    return (int)strtol(getenv("BLIND_ANSWER") ?: "0", NULL, 10);
}

static int load(void **handle)
{
    static char handles[16];
    static unsigned count;
    if (!answer())
        *handle = &handles[count++ % sizeof handles];
    return answer();
}

static int succeed(void)
{
    return 0;
}

#define EXPORT __attribute__((visibility("default")))
#define LOADS(name) EXPORT int name(void **handle) __attribute__((alias("load")))
#define ANSWERS(name) EXPORT int name(void) __attribute__((alias("answer")))
#define SUCCEEDS(name) EXPORT int name(void) __attribute__((alias("succeed")))

LOADS(cuModuleLoad);
LOADS(cuModuleLoadData);
LOADS(cuModuleLoadDataEx);
LOADS(cuModuleLoadFatBinary);
LOADS(cuLibraryLoadData);
LOADS(cuLibraryLoadFromFile);
ANSWERS(cuLinkAddData_v2);
ANSWERS(cuLinkAddFile_v2);
SUCCEEDS(cuModuleUnload);
SUCCEEDS(cuLibraryUnload);

/* The calls below fail, as they would in a driver that loads lazily. */
static int refuse(void)
{
    return answer() ?: 209;
}

#define REFUSES(name) EXPORT int name(void) __attribute__((alias("refuse")))

REFUSES(cuModuleGetFunction);
REFUSES(cuGraphAddKernelNode);
REFUSES(cuGraphAddKernelNode_v2);
REFUSES(cuGraphAddNode_v2);
REFUSES(cuLaunchCooperativeKernelMultiDevice);
