#include "shim/process/settings.h"

#include "policy/rescue/plan.h"
#include "shim/process/locks.h"
#include "shim/process/output.h"

static void warn_of_invalid(unsigned invalid)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        if (!(invalid >> setting & 1))
            continue;
        const struct setting_info *info = setting_info(setting);
        struct text line = {0};
        text_printf(&line, "kimgshim: warning: %s=", info->name);
        text_add_safe(&line, setting_value(setting));
        text_printf(&line, " is not valid (use %s); going on with %s\n", info->valid,
                    info->fallback);
        output_stderr(&line);
        text_deinit(&line);
    }
}

const struct settings *settings(void)
{
    static struct settings values;
    static bool known;
    if (likely(__atomic_load_n(&known, __ATOMIC_ACQUIRE)))
        return &values;
    AS_GUEST;
    STATE_LOCKED;
    if (!known) {
        settings_init(&values);
        warn_of_invalid(values.invalid);
        __atomic_store_n(&known, true, __ATOMIC_RELEASE);
    }
    return &values;
}
