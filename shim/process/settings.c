#include "shim/process/settings.h"

#include "policy/rescue/plan.h"
#include "shim/process/locks.h"
#include "shim/process/output.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sysexits.h>
#include <unistd.h>

/* An empty value is no value. */
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static void complain(const char *name, const char *valid, const char *used)
{
    struct text line = {0};
    text_printf(&line, "kimgshim: warning: %s=", name);
    text_add_safe(&line, variable(name));
    text_printf(&line, " is not valid (use %s); going on with %s\n", valid, used);
    output_stderr(&line);
    text_deinit(&line);
}

static bool read_switch(const char *name)
{
    static const char words[][6] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    const char *value = variable(name);
    for (size_t i = 0; value && i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(value, words[i]) == 0)
            return i % 2;
    }
    if (value)
        complain(name, "1 or 0", "0");
    return false;
}

static enum policy read_policy(void)
{
    enum policy policy = POLICY_ABORT;
    const char *value = variable("KIMG_POLICY");
    if (value && !policy_parse(value, &policy))
        complain("KIMG_POLICY", "abort, strict, report or jit", "abort");
    return policy;
}

static unsigned read_allowances(void)
{
    unsigned allowances = 0;
    const char *value = variable("KIMG_JIT_ALLOW");
    if (value && !allowances_parse(value, &allowances))
        complain("KIMG_JIT_ALLOW", "warp-sync, empty or replace", "the words that are valid");
    return allowances;
}

static int read_exit_code(void)
{
    const char *value = variable("KIMG_EXIT_CODE");
    int code = EX_CONFIG;
    if (value && !exit_code_parse(value, &code))
        complain("KIMG_EXIT_CODE", "a number from 0 to 255", "78");
    return code;
}

/* Absolute, because the program may change its directory before anything is written. */
static const char *read_path(const char *name)
{
    const char *value = variable(name);
    if (!value)
        return NULL;
    char *here = value[0] == '/' ? NULL : getcwd(NULL, 0);
    struct text path = {0};
    text_printf(&path, "%s%s%s", here ? here : "", here ? "/" : "", value);
    free(here);
    return path.failed ? value : path.bytes;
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
        values.policy = read_policy();
        values.jit_allowances = read_allowances();
        values.exit_code = read_exit_code();
        values.record = read_switch("KIMG_RECORD");
        values.debug = read_switch("KIMG_DEBUG");
        values.report_folder = read_path("KIMG_REPORT");
        values.termination_log = read_path("KIMG_TERMINATION_LOG");
        __atomic_store_n(&known, true, __ATOMIC_RELEASE);
    }
    return &values;
}
