/*
 * Turns each row of entries.def into three kinds of function:
 *
 *   body_NAME       makes the real call and checks its result; see wrapper_bodies.h.
 *   export_N_NAME   is exported under symbol version N, and finds the real function by its caller.
 *   slot_N_NAME     is handed out for a look-up, and finds the real function in slot N.
 */
#include "shim/intercept/wrappers.h"

#include "shim/intercept/routes.h"
#include "shim/intercept/slots.h"
#include "shim/intercept/wrapper_bodies.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/process/process.h"
#include "shim/track/legacy_static_runtime.h"

/* Replaces the function that a look-up such as cuGetProcAddress stored with its wrapper. */
static void wrap_procedure(const struct call *call, const char *name, void **function,
                           unsigned version)
{
    if (!name || !function || !*function)
        return;
    PRESERVE_CALLER_STATE;
    static_runtime_saw_lookup(call->caller, name);
    enum entry entry = entry_of_procedure(name, version, *function);
    if (entry != ENTRY_COUNT)
        *function = wrapper_for(entry, *function);
}

/* The first call of each entry point shows a program's route, and printing all would flood the log.
 */
static void debug_first_call(enum entry entry)
{
    static bool called[ENTRY_COUNT];
    if (!__atomic_load_n(&called[entry], __ATOMIC_RELAXED) &&
        !__atomic_exchange_n(&called[entry], true, __ATOMIC_RELAXED))
        debug_print("called", entry_name(entry), 0);
}

/* EACH applies `f` to each (type, name) pair. The rest build lists with it. */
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
// clang-format on

/* `kind` is a list such as (LAUNCH, f). These pick one item from its KIND_ macro. */
#define PICK(item, kind) PICK_FROM(item, KIND_OF kind)
#define PICK_FROM(item, ...) item(__VA_ARGS__)
#define KIND_OF(name, ...) KIND_##name(__VA_ARGS__)
#define RESULT(result, handle) result
#define HANDLE(result, handle) handle
#define BODY(...) BODY_OF(__VA_ARGS__)
#define BODY_OF(invoke, name, ...) BODY_##name(invoke, ##__VA_ARGS__)

#define DEFINE_BODY(api, name, kind, ...)                                      \
    typedef PICK(RESULT, kind) type_##name PARAMETERS(__VA_ARGS__);            \
    __attribute__((noinline)) static PICK(RESULT, kind)                        \
        body_##name(void *real, const void *caller THEN(DECLARE, __VA_ARGS__)) \
    {                                                                          \
        UNUSED const struct call call = {ENTRY_##name, real, caller};          \
        UNUSED const bool is_runtime = IS_RUNTIME_##api;                       \
        debug_first_call(ENTRY_##name);                                        \
        BODY(((type_##name *)real)(ARGUMENTS(__VA_ARGS__)), UNPACK kind);      \
    }

#define DEFINE_EXPORT(index, version, name, kind, ...)                                   \
    __attribute__((visibility("default"))) type_##name export_##index##_##name;          \
    IN_EXPORT_SECTION PICK(RESULT, kind) export_##index##_##name PARAMETERS(__VA_ARGS__) \
    {                                                                                    \
        const void *caller = __builtin_return_address(0);                                \
        void *real = route_known(ENTRY_##name, index, caller)                            \
                         ?: route_find(ENTRY_##name, index, caller, PICK(HANDLE, kind)); \
        return body_##name(real, caller THEN(NAME, __VA_ARGS__));                        \
    }                                                                                    \
    __asm__(".symver export_" #index "_" #name ", " #name "@" #version);

#define DEFINE_SLOT(index, name, kind, ...)                                            \
    static PICK(RESULT, kind) slot_##index##_##name PARAMETERS(__VA_ARGS__)            \
    {                                                                                  \
        void *real = __atomic_load_n(&slots[ENTRY_##name][index], __ATOMIC_ACQUIRE);   \
        return body_##name(real, __builtin_return_address(0) THEN(NAME, __VA_ARGS__)); \
    }

// clang-format off
#define SLOTS(X, ...) \
    X(0, __VA_ARGS__) X(1, __VA_ARGS__) X(2, __VA_ARGS__) \
    X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__)
// clang-format on
_Static_assert(SLOT_COUNT == 6, "SLOTS lists every slot");

#define ENTRY(api, name, since, until, ...) \
    DEFINE_BODY(api, name, __VA_ARGS__)     \
    api##_VERSIONS(DEFINE_EXPORT, name, __VA_ARGS__) SLOTS(DEFINE_SLOT, name, __VA_ARGS__)
#include "shim/api/entries.def"

void *wrapper_for(enum entry entry, void *real)
{
    size_t slot = slot_claim(entry, real);
    if (slot == SLOT_COUNT)
        return real;
    /* A table of pointers in place of this switch would slow the start of every process. */
    switch ((size_t)entry * SLOT_COUNT + slot) {
#define SLOT_CASE(index, name)               \
    case ENTRY_##name *SLOT_COUNT + (index): \
        return slot_##index##_##name;
#define ENTRY(api, name, ...) SLOTS(SLOT_CASE, name)
#include "shim/api/entries.def"
    default:
        return real;
    }
}
