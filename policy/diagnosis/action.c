#include "policy/diagnosis/action.h"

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
