/*
 * Turns each row of entries.def into one body, an export per symbol version, and a wrapper per
 * slot. The bodies only say when to call what; the work is in the files that they call.
 */
#include "shim/api/cuda_types.h"
#include "shim/diagnose/failure.h"
#include "shim/intercept/kernels.h"
#include "shim/intercept/loads.h"
#include "shim/intercept/registration.h"
#include "shim/intercept/routes.h"
#include "shim/jit/launch_guard.h"
#include "shim/jit/legacy_shared_runtime.h"
#include "shim/process/thread_state.h"
#include "shim/track/cuda.h"
#include "shim/track/registry.h"

THREAD_LOCAL struct thread thread;

/* Applies `f` to each (type, name) pair. */
// clang-format off
#define EACH_0(f)
#define EACH_1(f, p) f p
#define EACH_2(f, p, ...) f p, EACH_1(f, __VA_ARGS__)
#define EACH_3(f, p, ...) f p, EACH_2(f, __VA_ARGS__)
#define EACH_4(f, p, ...) f p, EACH_3(f, __VA_ARGS__)
#define EACH_5(f, p, ...) f p, EACH_4(f, __VA_ARGS__)
#define EACH_6(f, p, ...) f p, EACH_5(f, __VA_ARGS__)
#define EACH_7(f, p, ...) f p, EACH_6(f, __VA_ARGS__)
#define EACH_8(f, p, ...) f p, EACH_7(f, __VA_ARGS__)
#define EACH_9(f, p, ...) f p, EACH_8(f, __VA_ARGS__)
#define EACH_10(f, p, ...) f p, EACH_9(f, __VA_ARGS__)
#define EACH_11(f, p, ...) f p, EACH_10(f, __VA_ARGS__)
#define EACH_OF(_0, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, n, ...) EACH_##n
#define EACH(f, ...) \
    EACH_OF(0, ##__VA_ARGS__, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(f, ##__VA_ARGS__)
#define DECLARE(type, name) type name
#define NAME(type, name) name
#define FIRST(first, ...) first
#define PARAMETERS(...) FIRST(__VA_OPT__((EACH(DECLARE, __VA_ARGS__)),) (void))
#define ARGUMENTS(...) EACH(NAME, ##__VA_ARGS__)
#define THEN(f, ...) __VA_OPT__(, EACH(f, __VA_ARGS__))
#define UNPACK(...) __VA_ARGS__
#define APPLY(f, ...) f(__VA_ARGS__)
// clang-format on

/* Runs the real call as the thread's outer one, and is back outside before any report. */
#define NESTED(...)                          \
    do {                                     \
        unsigned outer = thread.outer;       \
        thread.outer = call.entry + 1;       \
        if (is_runtime)                      \
            thread.last_runtime = call.real; \
        __VA_ARGS__;                         \
        thread.outer = outer;                \
    } while (0)

#define CHECKED(invoke, ...) \
    int code;                \
    NESTED(code = (invoke)); \
    if (unlikely(code))      \
    failure_handle(&(struct failure){.call = call, .code = code, __VA_ARGS__})

/* Operands that rows share. */
#define ON_DEVICE(ordinal) .device_plus_one = ((ordinal) + 1)
#define DEVICE_OF(...) ((struct failure){.code = 0, __VA_ARGS__}.device_plus_one - 1)
#define ptx_version_in(attributes) (int *)((char *)(attributes) + ATTRIBUTES_PTX_VERSION_OFFSET)
#define ptx_version_if(attribute, value) ((attribute) == ATTRIBUTE_PTX_VERSION ? (value) : NULL)
#define OPTIONS .option_count = count, .options = (const int *)options, .option_values = values
#define LINK_INPUT .link = link, .link_type = &type, .for_context = true, OPTIONS

/*
 * The kinds. Each has a result type, a body, and the handle that tells which of two copies of a
 * runtime a call is meant for.
 */
#define RESULT_LAUNCH int
#define HANDLE_LAUNCH(kernel_) (kernel_)
#define BODY_LAUNCH(invoke, kernel_)                                                     \
    if (watched)                                                                         \
        kernel_will_launch(&(struct call){call.entry, call.real, call.caller}, kernel_); \
    CHECKED(invoke, .stage = STAGE_LAUNCH, .kernel = (kernel_));                         \
    return code

#define RESULT_QUERY int
#define HANDLE_QUERY(kernel_, ...) (kernel_)
#define BODY_QUERY(invoke, kernel_, ...) BODY_ATTRIBUTES(invoke, kernel_, NULL, ##__VA_ARGS__)

#define RESULT_ATTRIBUTES int
#define HANDLE_ATTRIBUTES(kernel_, ...) (kernel_)
#define BODY_ATTRIBUTES(invoke, kernel_, ptx_version, ...)                              \
    if (watched)                                                                        \
        kernel_requested(&call, kernel_);                                               \
    CHECKED(invoke, .stage = STAGE_QUERY, .kernel = (kernel_), ##__VA_ARGS__);          \
    else code = guard_ptx_version(&call, kernel_, DEVICE_OF(__VA_ARGS__), ptx_version); \
    return code

#define RESULT_ALIAS int
#define HANDLE_ALIAS(stage_, alias, kernel_) (kernel_)
#define BODY_ALIAS(invoke, stage_, alias, kernel_)           \
    deferral_complete(kernel_);                              \
    CHECKED(invoke, .stage = (stage_), .kernel = (kernel_)); \
    else kernel_aliased(*(alias), kernel_);                  \
    return code

#define RESULT_LOOKUP int
#define HANDLE_LOOKUP(...) NULL
#define BODY_LOOKUP(invoke, found, module_, symbol_)                                  \
    CHECKED(invoke, .stage = STAGE_LOOKUP, .module = (module_), .symbol = (symbol_)); \
    else kernel_found(&call, *(found), module_, symbol_);                             \
    return code

#define RESULT_ENUMERATE int
#define HANDLE_ENUMERATE(...) NULL
#define BODY_ENUMERATE(invoke, found, count, module_, namer)                      \
    CHECKED(invoke, .stage = STAGE_QUERY, .module = (module_));                   \
    else kernels_enumerated((const void *const *)(found), count, module_, namer); \
    return code

#define RESULT_MODULE int
#define HANDLE_MODULE(...) NULL
#define BODY_MODULE(invoke, stage_, module_)                 \
    CHECKED(invoke, .stage = (stage_), .module = (module_)); \
    return code

#define RESULT_PLAIN int
#define HANDLE_PLAIN(...) NULL
#define BODY_PLAIN(invoke, stage_, ...)                                          \
    thread.inner_image = NULL;                                                   \
    CHECKED(invoke, .stage = (stage_), .kernel = KERNEL_UNNAMED, ##__VA_ARGS__); \
    return code

#define RESULT_START int
#define HANDLE_START(...) NULL
#define BODY_START(invoke, ...)                                     \
    driver_will_start(&call);                                       \
    CHECKED(invoke, .stage = STAGE_INIT, .kernel = KERNEL_UNNAMED); \
    else driver_started(&call);                                     \
    return code

#define RESULT_PROC int
#define HANDLE_PROC(...) NULL
#define BODY_PROC(invoke, name, function, version)             \
    int code;                                                  \
    NESTED(code = (invoke));                                   \
    if (!code)                                                 \
        driver_gave_procedure(&call, name, function, version); \
    return code

#define RESULT_LOAD int
#define HANDLE_LOAD(...) NULL
#define BODY_LOAD(invoke, ...)                      \
    struct load load = {.call = call, __VA_ARGS__}; \
    int code;                                       \
    load_begin(&load);                              \
    do {                                            \
        NESTED(code = (invoke));                    \
    } while (load_end(&load, code));                \
    return code

#define RESULT_LINK_CREATE int
#define HANDLE_LINK_CREATE(...) NULL
#define BODY_LINK_CREATE(invoke, link)                                \
    int code = (invoke);                                              \
    if (!code)                                                        \
        link_created(*(link), &(struct load){.call = call, OPTIONS}); \
    return code

#define RESULT_UNLOAD int
#define HANDLE_UNLOAD(...) NULL
#define BODY_UNLOAD(invoke, module_)                         \
    struct module *leaving = registry_begin_unload(module_); \
    int code = (invoke);                                     \
    registry_end_unload(leaving, code == 0);                 \
    return code

#define RESULT_REGISTER void **
#define HANDLE_REGISTER(...) NULL
#define BODY_REGISTER(invoke, wrapper)              \
    void **handle;                                  \
    NESTED(handle = unit_register(&call, wrapper)); \
    return handle

#define RESULT_MEMBER void
#define HANDLE_MEMBER(unit, ...) (unit)
#define BODY_MEMBER(invoke, unit, kind_, ...) \
    NESTED(invoke);                           \
    member_registered(unit, &(struct registered_member){.kind = (kind_), __VA_ARGS__})

#define RESULT_UNREGISTER void
#define HANDLE_UNREGISTER(unit) (unit)
#define BODY_UNREGISTER(invoke, unit) NESTED(unit_unregister(&call, unit))

#define RESULT_OF(name, ...) RESULT_##name
#define HANDLE_OF(name, ...) HANDLE_##name(__VA_ARGS__)
#define BODY_OF(invoke, name, ...) BODY_##name(invoke, ##__VA_ARGS__)
#define RESULT(kind) RESULT_OF kind

/* Launch bodies are part of each wrapper; for the others a second call costs nothing that shows. */
#define INLINING_OF(name, ...) APPLY(INLINING_PICK, INLINING_##name, noinline, 0)
#define INLINING_PICK(first, second, ...) second
#define INLINING_LAUNCH 0, always_inline
#define INLINE_always_inline inline
#define INLINE_noinline
#define BODY_ATTRIBUTE(how) INLINE_##how __attribute__((how))

#define DEFINE_BODY(api, name, kind, ...)                                                        \
    typedef RESULT(kind) type_##name PARAMETERS(__VA_ARGS__);                                    \
    static APPLY_ATTRIBUTE(INLINING_OF kind) RESULT(kind) body_##name(                           \
        const struct call call, __attribute__((unused)) bool watched THEN(DECLARE, __VA_ARGS__)) \
    {                                                                                            \
        enum {                                                                                   \
            is_runtime = IS_RUNTIME_##api                                                        \
        };                                                                                       \
        APPLY_BODY(((type_##name *)call.real)(ARGUMENTS(__VA_ARGS__)), UNPACK kind);             \
    }
#define APPLY_ATTRIBUTE(how) BODY_ATTRIBUTE(how)
#define APPLY_BODY(...) BODY_OF(__VA_ARGS__)

/*
 * Whatever must happen before the real call is in a function of its own, so that the usual path
 * saves no arguments. `real` is NULL if the caller has no route yet.
 */
#define DEFINE_DETOUR(name, kind, ...)                                                  \
    __attribute__((noinline)) static RESULT(kind) detour_##name(                        \
        void *real, unsigned node_index, const void *caller THEN(DECLARE, __VA_ARGS__)) \
    {                                                                                   \
        if (!real)                                                                      \
            real = route_find(ENTRY_##name, node_index, caller, HANDLE_OF kind);        \
        struct call call = {ENTRY_##name, real, caller};                                \
        return body_##name(call, kernels_are_watched() THEN(NAME, __VA_ARGS__));        \
    }

#define PASS_ON(function, index, name, ...)                                          \
    struct call call = {ENTRY_##name, function, __builtin_return_address(0)};        \
    if (unlikely(!call.real || kernels_are_watched()))                               \
        return detour_##name(call.real, index, call.caller THEN(NAME, __VA_ARGS__)); \
    return body_##name(call, false THEN(NAME, __VA_ARGS__))

#define DEFINE_EXPORT(index, version, name, kind, ...)                               \
    __attribute__((visibility("default"))) type_##name export_##index##_##name;      \
    RESULT(kind) export_##index##_##name PARAMETERS(__VA_ARGS__)                     \
    {                                                                                \
        void *known = route_known(ENTRY_##name, index, __builtin_return_address(0)); \
        PASS_ON(known, index, name, __VA_ARGS__);                                    \
    }                                                                                \
    __asm__(".symver export_" #index "_" #name ", " #name "@" #version);

#define DEFINE_SLOT(index, name, kind, ...)                                                 \
    static RESULT(kind) slot_##index##_##name PARAMETERS(__VA_ARGS__)                       \
    {                                                                                       \
        void *known = __atomic_load_n(&entry_slots[ENTRY_##name][index], __ATOMIC_ACQUIRE); \
        PASS_ON(known, 0, name, __VA_ARGS__);                                               \
    }

// clang-format off
#define SLOTS(X, ...) \
    X(0, __VA_ARGS__) X(1, __VA_ARGS__) X(2, __VA_ARGS__) \
    X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__)
// clang-format on
_Static_assert(SLOT_COUNT == 6, "SLOTS lists every slot");

#define ENTRY(api, name, since, until, ...) \
    DEFINE_BODY(api, name, __VA_ARGS__)     \
    DEFINE_DETOUR(name, __VA_ARGS__)        \
    api##_VERSIONS(DEFINE_EXPORT, name, __VA_ARGS__) SLOTS(DEFINE_SLOT, name, __VA_ARGS__)
#include "shim/api/entries.def"

/* A switch and not a table, whose pointers would be relocated at the start of every process. */
void *entry_slot_wrapper(enum entry entry, size_t slot)
{
    switch ((size_t)entry * SLOT_COUNT + slot) {
#define SLOT_CASE(index, name)               \
    case ENTRY_##name *SLOT_COUNT + (index): \
        return slot_##index##_##name;
#define ENTRY(api, name, ...) SLOTS(SLOT_CASE, name)
#include "shim/api/entries.def"
    default:
        return NULL;
    }
}
