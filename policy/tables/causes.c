#include "policy/tables/causes.h"

#include "policy/tables/cuda_errors.h"

#define ERRORS_PER_CAUSE 8

static const struct {
    const char *name;
    enum {
        GROUP_OTHER,
        GROUP_ARCH,
        GROUP_INSTALLATION,
    } group;
    int errors[ERRORS_PER_CAUSE];
} causes[CAUSE_COUNT] = {
#define LIST(...) __VA_ARGS__
#define CAUSE(id, name, group, errors, ...) [CAUSE_##id] = {name, group, {LIST errors}},
#include "policy/tables/causes.def"
};

const char *cause_name(enum cause cause)
{
    return causes[cause].name;
}

bool cause_is_arch(enum cause cause)
{
    return causes[cause].group == GROUP_ARCH;
}

bool cause_is_installation(enum cause cause)
{
    return causes[cause].group == GROUP_INSTALLATION;
}

bool cause_shows_as(enum cause cause, int code)
{
    for (size_t i = 0; i < ERRORS_PER_CAUSE && causes[cause].errors[i]; i++) {
        if (causes[cause].errors[i] == code)
            return true;
    }
    return false;
}

const char *jit_variable(const struct device *device, enum cause cause)
{
    if (cause == CAUSE_JIT_FORCED)
        return device->forced_by == JIT_BY_GENERAL_VARIABLE ? "CUDA_FORCE_JIT"
                                                            : "CUDA_FORCE_PTX_JIT";
    return device->disabled_by == JIT_BY_GENERAL_VARIABLE ? "CUDA_DISABLE_JIT"
                                                          : "CUDA_DISABLE_PTX_JIT";
}
