#include "policy/diagnosis/action.h"

#include <stdlib.h>
#include <strings.h>

static const char names[POLICY_COUNT][8] = {
    [POLICY_ABORT] = "abort",
    [POLICY_STRICT] = "strict",
    [POLICY_REPORT] = "report",
    [POLICY_JIT] = "jit",
};

const char *policy_name(enum policy policy)
{
    return names[policy];
}

bool policy_parse(const char *name, enum policy *ret)
{
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++) {
        if (strcasecmp(name, names[policy]) == 0) {
            *ret = policy;
            return true;
        }
    }
    return false;
}

bool exit_code_parse(const char *text, int *ret)
{
    char *end;
    long code = strtol(text, &end, 10);
    bool valid = end != text && !*end && code >= 0 && code <= 255;
    if (valid)
        *ret = (int)code;
    return valid;
}

bool stage_is_fatal(enum stage stage)
{
    return stage == STAGE_LAUNCH || stage == STAGE_INIT;
}

bool failure_is_fatal(enum stage stage, enum host_fit host)
{
    bool on_demand = stage == STAGE_LAZY_LOAD || stage == STAGE_LOOKUP;
    return stage_is_fatal(stage) || (on_demand && host == HOST_NOTHING_FITS);
}

enum action action_for(enum policy policy, enum stage stage, enum host_fit host)
{
    bool fatal = failure_is_fatal(stage, host);
    if (policy == POLICY_STRICT || (fatal && policy != POLICY_REPORT))
        return ACTION_ABORT;
    return !fatal && host == HOST_FITS ? ACTION_NOTE : ACTION_REPORT;
}
