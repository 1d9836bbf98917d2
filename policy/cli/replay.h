/* Would a kernel that was recorded on one GPU run on another? Judged from its report line alone. */
#pragma once

#include "policy/diagnosis/diagnosis.h"
#include "probe/cli/report_files.h"

/* It must not be moved, and borrows from the line and the device. */
struct replay {
    struct unit unit;
    struct diagnosis diagnosis; /* its cause is CAUSE_NONE unless the kernel does not fit */
    const char *doubt;          /* why the answer, either way, may not hold for the job; or NULL */
};

void replay_init(const json_t *line, const struct device *device, struct replay *ret);
void replay_deinit(struct replay *replay);
