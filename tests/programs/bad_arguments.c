/*
 * Usage: bad_arguments CASE [IMAGE]. Hands the driver what a buggy program might, always right
 * before a page that cannot be read. Prints a checksum of the answers. See blind_driver.c.
 */
#include "tests/programs/cuda_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define WRAPPER(version, container, parts)    \
    {                                         \
        0x466243b1, version, container, parts \
    }

enum {
    AREA = 1 << 16, /* a multiple of every page size */
    HEAD = 160,     /* a container's and an entry's header, or a cubin's */
    INPUT_FATBINARY = 2,
    ERROR_LOG = 5,
    ERROR_LOG_SIZE = 6,
    TARGET = 9,
};

static unsigned char image[AREA];
static size_t image_size;
static unsigned calls, checksum;
static void *link_state;

/* The last edge lies in the executable's own data, whose extent the shim knows. */
static char own_data[3 * AREA] __attribute__((aligned(AREA))) = {1};
static char *edges[4];

static void *at_edge(int which, const void *bytes, size_t size)
{
    return memcpy(edges[which] - size, bytes, size);
}

static void note(int code)
{
    calls++;
    checksum = checksum * 31 + (unsigned)code;
}

static void use(int code, void *module)
{
    note(code);
    if (code)
        return;
    note(cuModuleGetFunction(&(void *){NULL}, module, "scale"));
    note(cuModuleUnload(module));
}

static void load(const void *code, size_t size)
{
    void *handle = NULL;
    int answer = cuModuleLoadData(&handle, code);
    use(answer, handle);
    note(cuLibraryLoadData(&handle, code, NULL, NULL, 0, NULL, NULL, 0));
    note(cuLinkAddData_v2(link_state, INPUT_FATBINARY, code, size, NULL, 0, NULL, NULL));
}

static void pointers(void)
{
    const void *bad[] = {NULL,
                         (void *)1,
                         (void *)-1,
                         (void *)(1UL << 63),
                         edges[0],
                         edges[3],
                         at_edge(1, "unterminated", 12)};
    for (size_t i = 0; i < COUNT(bad); i++) {
        void *handle;
        load(bad[i], 4096);
        note(cuModuleLoadFatBinary(&handle, bad[i]));
        note(cuModuleLoad(&handle, bad[i]));
        note(cuLibraryLoadFromFile(&handle, bad[i], NULL, NULL, 0, NULL, NULL, 0));
        note(cuLinkAddFile_v2(link_state, INPUT_FATBINARY, bad[i], 0, NULL, NULL));
    }
}

static void cuts(void)
{
    for (size_t size = 1; size <= image_size;
         size += size < HEAD || size + 61 > image_size ? 1 : 61) {
        load(at_edge(0, image, size), image_size);
        load(at_edge(3, image, size), SIZE_MAX);
    }
}

/* Writes false sizes over the image's headers, and over the tables at the end of a cubin. */
static void sizes(void)
{
    size_t tail = *image == 0x7f ? 6 * HEAD : 0;
    const uint64_t lies[] = {0, image_size + 1, INT32_MAX, UINT64_MAX - 7};
    for (size_t at = 0; at + sizeof *lies <= image_size; at += 4) {
        for (size_t i = 0; i < COUNT(lies) && (at < HEAD || at + tail > image_size); i++) {
            char *copy = at_edge(0, image, image_size);
            memcpy(copy + at, &lies[i], lies[i] > UINT32_MAX ? 8 : 4);
            load(copy, image_size);
        }
    }
}

static void wrappers(void)
{
    const void *whole = at_edge(0, image, image_size), *cut = at_edge(3, image, image_size / 2);
    const void *parts[] = {whole, cut, edges[0], (void *)1, whole};
    const void *const *endless = at_edge(1, parts, sizeof parts);
    const struct wrapper bad[] = {
        WRAPPER(1, NULL, NULL),      WRAPPER(1, edges[0], NULL),
        WRAPPER(1, cut, NULL),       WRAPPER(2, whole, NULL),
        WRAPPER(2, whole, endless),  WRAPPER(2, whole, (void *)edges[0]),
        WRAPPER(2, cut, (void *)-8), WRAPPER(1, edges[2] - sizeof *bad, NULL),
    };
    for (size_t i = 0; i < COUNT(bad); i++) {
        for (size_t size = 4; size <= sizeof *bad; size += 4)
            load(at_edge(2, &bad[i], size), size);
    }
}

static void options(void)
{
    const void *code = at_edge(0, image, image_size);
    int keys[] = {ERROR_LOG, ERROR_LOG_SIZE, TARGET};
    void *logs[] = {NULL, edges[3], at_edge(3, "no end", 6)};
    for (size_t i = 0; i < COUNT(logs) * 4; i++) {
        void *handle, *values[] = {logs[i / 4], (void *)(i % 2 ? 6 : UINTPTR_MAX), NULL};
        int *key_arrays[] = {at_edge(1, keys, sizeof keys), (int *)edges[1], NULL};
        void **value_arrays[] = {at_edge(2, values, sizeof *values * (i % 4)), NULL};
        for (size_t j = 0; j < COUNT(key_arrays) * COUNT(value_arrays); j++) {
            int *k = key_arrays[j / 2];
            void **v = value_arrays[j % 2];
            note(cuModuleLoadDataEx(&handle, code, UINT32_MAX, k, v));
            note(cuLibraryLoadData(&handle, code, k, v, 3, k, v, 3));
        }
    }
}

static void graphs(void)
{
    static const struct graph_node node;
    for (size_t size = 0; size <= sizeof node.type + sizeof node.reserved + sizeof node.kernel;
         size++) {
        void *handle, *params = size == 1 ? NULL : at_edge(0, &node, size);
        note(cuGraphAddKernelNode(&handle, NULL, NULL, 0, params));
        note(cuGraphAddKernelNode_v2(&handle, NULL, NULL, 0, params));
        note(cuGraphAddNode_v2(&handle, NULL, NULL, NULL, 0, params));
        note(cuLaunchCooperativeKernelMultiDevice(params, UINT32_MAX, 0));
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"pointers", pointers}, {"cuts", cuts},       {"sizes", sizes},
                 {"wrappers", wrappers}, {"options", options}, {"graphs", graphs}};
    FILE *file = argc > 2 ? fopen(argv[2], "re") : NULL;
    if (file) {
        image_size = fread(image, 1, sizeof image, file);
        fclose(file);
    }
    for (size_t i = 0; i < COUNT(edges); i++) {
        char *area = i == 3 ? own_data
                            : mmap(NULL, 2UL * AREA, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        edges[i] = area + AREA;
        if (mprotect(edges[i], AREA, PROT_NONE) != 0)
            return 1;
    }
    void *context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuLinkCreate_v2(0, NULL, NULL, &link_state))
        return 1;
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (argc > 1 && strcmp(argv[1], cases[i].name) == 0)
            cases[i].run();
    }
    printf("calls: %u\nchecksum: %u\ndone\n", calls, checksum);
    return 0;
}
