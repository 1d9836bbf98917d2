/* What host code tells the runtime when it is loaded. Nothing is parsed until something fails. */
#pragma once

#include "shim/api/entries.h"

enum member_kind {
    MEMBER_KERNEL,
    MEMBER_VARIABLE,
    MEMBER_OTHER,
};

struct registered_member {
    enum member_kind kind;
    const void *host;
    const char *name;
    int thread_limit;
    struct {
        size_t size;
        int external, constant, global;
    } variable;
};

/* These two make the real call. */
void **unit_register(const struct call *call, const void *wrapper);
void unit_unregister(const struct call *call, void **unit);

void member_registered(void **unit, const struct registered_member *member);
