/*
 * The kinds of wrapper that the rows of entries.def can name. Only wrappers.c includes this. Each
 * kind X has two macros, which get the operands that follow it in the row.
 *
 * KIND_X lists the return type, and the argument that tells which of
 * two loaded runtimes a call is meant for.
 *
 * BODY_X is the function's body. It can use `call` and `is_runtime`, and its first
 * operand is the expression that makes the real call.
 */
#pragma once

#include "shim/deliver/deliver.h"
#include "shim/diagnose/failure.h"
#include "shim/intercept/calls.h"
#include "shim/jit/jit.h"
#include "shim/process/process.h"

/* Runs a statement with this call marked as in progress, so that nested wrappers report nothing. */
#define NESTED(...)                          \
    do {                                     \
        unsigned outer = thread.outer;       \
        thread.outer = call.entry + 1;       \
        if (is_runtime)                      \
            thread.last_runtime = call.real; \
        __VA_ARGS__;                         \
        thread.outer = outer;                \
    } while (0)

/* Makes the real call and diagnoses a failure. It ends in an `if`, so that an `else` may follow. */
#define CHECKED(invoke, ...) \
    int code;                \
    NESTED(code = (invoke)); \
    if (unlikely(code))      \
    failure_handle(&(struct failure){.call = call, .code = code, __VA_ARGS__})

/* Several rows use these in their operands. */
#define ON_DEVICE(ordinal) .device_plus_one = ((ordinal) + 1)
#define DEVICE_OF(...) ((struct failure){.code = 0, __VA_ARGS__}.device_plus_one - 1)
#define ptx_version_in(attributes) (int *)((char *)(attributes) + ATTRIBUTES_PTX_VERSION_OFFSET)
#define ptx_version_if(attribute, value) ((attribute) == ATTRIBUTE_PTX_VERSION ? (value) : NULL)
#define OPTIONS .option_count = count, .options = (const int *)options, .option_values = values
#define LINK_INPUT .link = link, .link_type = &type, .for_context = true, OPTIONS

#define KIND_LAUNCH(kernel_) int, (kernel_)
#define BODY_LAUNCH(invoke, kernel_)                                           \
    int refusal = kernels_are_watched() ? kernel_watch(&call, kernel_, 1) : 0; \
    if (refusal)                                                               \
        return refusal;                                                        \
    CHECKED(invoke, .stage = STAGE_LAUNCH, .kernel = (kernel_));               \
    return code

#define KIND_QUERY(kernel_, ...) int, (kernel_)
#define BODY_QUERY(invoke, kernel_, ...) BODY_ATTRIBUTES(invoke, kernel_, NULL, ##__VA_ARGS__)

#define KIND_ATTRIBUTES(kernel_, ...) int, (kernel_)
#define BODY_ATTRIBUTES(invoke, kernel_, ptx_version, ...)                                    \
    kernel_watch(&call, kernel_, 0);                                                          \
    CHECKED(invoke, .stage = STAGE_QUERY, .kernel = (kernel_), ##__VA_ARGS__);                \
    else code = jit_restore_ptx_version(&call, kernel_, DEVICE_OF(__VA_ARGS__), ptx_version); \
    return code

#define KIND_ALIAS(stage_, alias, kernel_) int, (kernel_)
#define BODY_ALIAS(invoke, stage_, alias, kernel_)                              \
    jit_before_kernel_use(kernel_);                                             \
    CHECKED(invoke, .stage = (stage_), .kernel = (kernel_), .result = (alias)); \
    else kernel_aliased(*(alias), kernel_);                                     \
    return code

#define KIND_LOOKUP(...) int, NULL
#define BODY_LOOKUP(invoke, found, module_, symbol_)                                 \
    CHECKED(invoke, .stage = STAGE_LOOKUP, .module = (module_), .symbol = (symbol_), \
            .result = (found));                                                      \
    else kernel_found(&call, *(found), module_, symbol_);                            \
    return code

#define KIND_ENUMERATE(...) int, NULL
#define BODY_ENUMERATE(invoke, found, count, module_, name_function)                      \
    CHECKED(invoke, .stage = STAGE_QUERY, .module = (module_));                           \
    else kernels_enumerated((const void *const *)(found), count, module_, name_function); \
    return code

#define KIND_MODULE(...) int, NULL
#define BODY_MODULE(invoke, stage_, module_)                 \
    CHECKED(invoke, .stage = (stage_), .module = (module_)); \
    return code

#define KIND_PLAIN(...) int, NULL
#define BODY_PLAIN(invoke, stage_, ...)                                          \
    thread.inner_image = NULL;                                                   \
    CHECKED(invoke, .stage = (stage_), .kernel = KERNEL_UNNAMED, ##__VA_ARGS__); \
    return code

#define KIND_START(...) int, NULL
#define BODY_START(invoke, ...)                                     \
    driver_will_start(&call);                                       \
    CHECKED(invoke, .stage = STAGE_INIT, .kernel = KERNEL_UNNAMED); \
    else driver_started(&call);                                     \
    return code

#define KIND_ERROR_STRING(...) const char *, NULL
#define BODY_ERROR_STRING(invoke, error) \
    const char *text;                    \
    NESTED(text = (invoke));             \
    return raised_error_string(error, text)

#define KIND_ERROR_STRING_INTO(...) int, NULL
#define BODY_ERROR_STRING_INTO(invoke, error, text)    \
    int code;                                          \
    NESTED(code = (invoke));                           \
    if (!code && (text))                               \
        *(text) = raised_error_string(error, *(text)); \
    return code

#define KIND_ERROR_NAME KIND_ERROR_STRING
#define KIND_ERROR_NAME_INTO KIND_ERROR_STRING_INTO
#define BODY_ERROR_NAME(invoke, error) return raised_note_check(error), (invoke)
#define BODY_ERROR_NAME_INTO BODY_ERROR_NAME

#define KIND_PROC(...) int, NULL
#define BODY_PROC(invoke, name, function, version)      \
    int code;                                           \
    NESTED(code = (invoke));                            \
    if (!code)                                          \
        wrap_procedure(&call, name, function, version); \
    return code

#define KIND_LOAD(...) int, NULL
#define BODY_LOAD(invoke, ...)                      \
    struct load load = {.call = call, __VA_ARGS__}; \
    int code;                                       \
    load_begin(&load);                              \
    do {                                            \
        NESTED(code = (invoke));                    \
    } while (load_end(&load, code));                \
    return code

#define KIND_LINK_CREATE(...) int, NULL
#define BODY_LINK_CREATE(invoke, link)                                \
    int code = (invoke);                                              \
    if (!code)                                                        \
        link_created(*(link), &(struct load){.call = call, OPTIONS}); \
    return code

#define KIND_UNLOAD(...) int, NULL
#define BODY_UNLOAD(invoke, module_)                         \
    struct module *leaving = registry_begin_unload(module_); \
    int code = (invoke);                                     \
    registry_end_unload(leaving, code == 0);                 \
    return code

#define KIND_REGISTER(...) void **, NULL
#define BODY_REGISTER(invoke, wrapper)                      \
    void **handle;                                          \
    NESTED(handle = registration_add_unit(&call, wrapper)); \
    return handle

#define KIND_SYMBOL(unit, ...) void, (unit)
#define BODY_SYMBOL(invoke, unit, kind_, ...) \
    NESTED(invoke);                           \
    registration_add_symbol(unit, &(struct registered_symbol){.kind = (kind_), __VA_ARGS__})

#define KIND_UNREGISTER(unit) void, (unit)
#define BODY_UNREGISTER(invoke, unit) NESTED(registration_remove_unit(&call, unit))
