/*
 * The symbol versions under which entry points are exported: one per runtime release, after one
 * for references that carry no version, as all of the driver's do.
 *
 * All are hidden versions (name@version). The loader binds references to them, each to its own
 * wrapper, but dlsym does not see them, so a process without CUDA still looks like one. A runtime
 * that is not listed binds past the shim, and is then seen through the driver alone.
 */
#pragma once

/* The loader lets a reference without a version bind to a hidden one only if it is the first. */
#define DRIVER_VERSIONS(X, ...) X(0, KIMG, __VA_ARGS__)

// clang-format off
#define RUNTIME_VERSIONS(X, ...)                \
    DRIVER_VERSIONS(X, __VA_ARGS__)             \
    X(1, libcudart.so.10.0, __VA_ARGS__)        \
    X(2, libcudart.so.10.1, __VA_ARGS__)        \
    X(3, libcudart.so.10.2, __VA_ARGS__)        \
    X(4, libcudart.so.11.0, __VA_ARGS__)        \
    X(5, libcudart.so.12, __VA_ARGS__)          \
    X(6, libcudart.so.13, __VA_ARGS__)
// clang-format on

#define SYMBOL_VERSION_COUNT 7
