/*
 * Turns each row of entries.def into three kinds of function:
 *
 *   body_NAME       makes the real call and checks its result; see wrapper_bodies.h.
 *   export_N_NAME   is exported under symbol version N, and finds the real function by its caller.
 *   slot_N_NAME     is handed out for a look-up, and finds the real function in slot N.
 */
#include "shim/intercept/wrappers.h"

#include "base/string.h"
#include "shim/intercept/routes.h"
#include "shim/intercept/wrapper_bodies.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/process/locks.h"
#include "shim/process/process.h"
#include "shim/track/legacy_static_runtime.h"

#include <stdio.h>
#include <string.h>

/* One entry point can stand for this many different functions at a time. */
#define SLOT_COUNT 6

static void *slots[ENTRY_COUNT][SLOT_COUNT];

/* Returns the row of `name` with `suffix`, if the library exports `real` under that name. */
static enum entry exported_as(const void *real, const char *name, const char *suffix)
{
    char symbol[sizeof entry_rows->name + 8];
    snprintf(symbol, sizeof symbol, "%.55s%s", name, suffix);
    return symbol_beside(real, symbol) == real ? entry_of_symbol(symbol) : ENTRY_COUNT;
}

/*
 * Returns the row for what cuGetProcAddress gave as `real`, or ENTRY_COUNT if its signature is not
 * known. `version` is the CUDA version that the program asked for, or 0.
 */
static enum entry entry_of_procedure(const char *name, unsigned version, const void *real)
{
    size_t length = strlen(name);
    if (length >= sizeof entry_rows->name)
        return ENTRY_COUNT;
    for (enum entry entry = 0; entry < ENTRY_COUNT; entry++) {
        const char *symbol = entry_rows[entry].name;
        if (entry_rows[entry].runtime || strncmp(symbol, name, length) != 0 ||
            (symbol[length] && !string_matches_any("_v[0-9]", symbol + length)))
            continue;
        enum entry per_thread = exported_as(real, symbol, "_ptsz");
        if (per_thread != ENTRY_COUNT && exported_as(real, symbol, "") == ENTRY_COUNT)
            return per_thread;
        /* A later version may mean a new signature, unless it gives a function that is known. */
        if (version > NEWEST_KNOWN_VERSION || version == 0) {
            if (exported_as(real, symbol, "") == entry)
                return entry;
        } else if (version >= entry_rows[entry].since &&
                   (!entry_rows[entry].until || version < entry_rows[entry].until)) {
            return entry;
        }
    }
    return ENTRY_COUNT;
}

struct slot_request {
    void **row;
    void *real;
    size_t slot;
};

/* Takes the slot that holds the function already, or else an empty one. */
static void claim_free(struct slot_request *r)
{
    STATE_LOCKED;
    while (r->slot < SLOT_COUNT && r->row[r->slot] && r->row[r->slot] != r->real)
        r->slot++;
    if (r->slot < SLOT_COUNT && !r->row[r->slot])
        __atomic_store_n(&r->row[r->slot], r->real, __ATOMIC_RELEASE);
}

/* Takes a slot whose library is gone. */
static void claim_abandoned(void *context)
{
    struct slot_request *r = context;
    STATE_LOCKED;
    struct object object;
    for (r->slot = 0; r->slot < SLOT_COUNT && object_at(r->row[r->slot], &object);)
        r->slot++;
    if (r->slot < SLOT_COUNT)
        __atomic_store_n(&r->row[r->slot], r->real, __ATOMIC_RELEASE);
}

/* Returns the slot that now holds `real`, or SLOT_COUNT if none is free or `real` is a wrapper. */
static size_t slot_claim(enum entry entry, void *real)
{
    if (address_is_in_shim(real))
        return SLOT_COUNT;
    struct slot_request request = {slots[entry], real, 0};
    claim_free(&request);
    if (request.slot == SLOT_COUNT)
        objects_hold(claim_abandoned, &request);
    if (request.slot < SLOT_COUNT)
        debug_print("wrapped", entry_name(entry), 0);
    return request.slot;
}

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
