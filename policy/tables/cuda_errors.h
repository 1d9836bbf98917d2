/* The CUDA error codes that kimgshim has something to say about. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The driver's numbers, which the runtime shares from CUDA 10.1 on. */
enum {
    ERROR_OLD_STUB = -1, /* what stubs answered before there was a code for it */
    ERROR_INVALID_VALUE = 1,
    ERROR_OUT_OF_MEMORY = 2,
    ERROR_STUB_LIBRARY = 34,
    ERROR_INSUFFICIENT_DRIVER = 35,
    ERROR_INVALID_DEVICE_FUNCTION = 98,
    ERROR_NO_DEVICE = 100,
    ERROR_INVALID_IMAGE = 200,
    ERROR_NO_IMAGE = 209,
    ERROR_INVALID_PTX = 218,
    ERROR_JIT_NOT_FOUND = 221,
    ERROR_PTX_VERSION = 222,
    ERROR_JIT_DISABLED = 223,
    ERROR_INVALID_SOURCE = 300,
    ERROR_INVALID_HANDLE = 400,
    ERROR_NOT_FOUND = 500,
    ERROR_NOT_SUPPORTED = 801,
    ERROR_DRIVER_MISMATCH = 803,
    ERROR_COMPAT_NOT_SUPPORTED = 804,
};

enum error_class {
    ERROR_OF_IMAGE,       /* always about device code */
    ERROR_MAYBE_OF_IMAGE, /* also has innocent meanings, so it needs evidence */
    ERROR_OF_INSTALLATION,
};

struct cuda_error {
    int code;
    int code_before_10_1; /* the runtime's own number, or 0 */
    enum error_class class;
    char runtime_name[40], driver_name[44];
    char message[80]; /* as cudaGetErrorString words it */
};

const struct cuda_error *errors_all(size_t *count_ret);

/* NULL for a code that is none of kimgshim's business. */
const struct cuda_error *error_of_code(int code, bool from_runtime);
