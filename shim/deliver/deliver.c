#include "shim/deliver/deliver.h"

#include "base/terminal.h"
#include "report/diagnosis_json.h"
#include "report/diagnosis_text.h"
#include "report/notice_text.h"
#include "report/report_file.h"
#include "shim/deliver/python.h"
#include "shim/deliver/stop.h"
#include "shim/loader/objects.h"
#include "shim/process/config.h"
#include "shim/process/locks.h"
#include "shim/process/memo.h"
#include "shim/process/stderr.h"

#include <unistd.h>

/*
 * What has been said about one cause in one file. Its output is kept, because the failure may turn
 * fatal after its image is gone. LOCK_SLOW guards it.
 */
struct delivered {
    enum cause cause;
    struct text error; /* what is still to be printed if it turns fatal */
    struct text json_members;
    bool shown_whole, reported_fatal;
};

/* One delivery collects its output here, and writes it in one go. */
struct delivery {
    struct response response;
    struct text text, lines;
    char *script; /* It is asked for only once, since each time may mean a wait for the GIL. */
    bool script_is_known;
};

static THREAD_LOCAL struct delivered *last_recoverable;

static struct memo_key key_of(const struct diagnosis *d)
{
    return (struct memo_key){MEMO_DELIVERED, d->file ? d->file : "", d->cause};
}

bool deliver_has_seen(const struct diagnosis *d)
{
    return memo_find(key_of(d)) != NULL;
}

static void add_error(struct delivery *delivery, const struct delivered *delivered)
{
    text_add(&delivery->text, text_string(&delivered->error));
    delivery->text.failed |= delivered->error.failed;
}

static void add_report_line(struct delivery *delivery, struct delivered *delivered)
{
    struct response response = delivery->response;
    report_line_diagnosis(&delivery->lines, response.fatal,
                          response.action == ACTION_ABORT ? "abort" : "report",
                          &delivered->json_members);
    delivered->reported_fatal |= response.fatal;
}

/* These facts are slow to read and never affect the cause, so they wait until there is output. */
static void add_details(struct delivery *delivery, struct diagnosis *d,
                        struct file_context *context)
{
    if (!delivery->script_is_known)
        delivery->script = python_script_line();
    delivery->script_is_known = true;
    d->script = delivery->script;
    d->policy_is_jit = settings()->policy == POLICY_JIT;
    file_context_read(d->file, true, context);
    diagnosis_add_context(d, context);
    AUTO_FREE char *nvrtc = d->in_memory ? object_name_starting("libnvrtc.so") : NULL;
    d->nvrtc = nvrtc ? library_version(nvrtc) : 0;
}

static void add_output(struct delivery *delivery, struct delivered *delivered, struct diagnosis d,
                       bool show)
{
    struct file_context context;
    add_details(delivery, &d, &context);
    struct response response = delivery->response;
    struct text_style style = {.error = true, .colour = terminal_wants_colour(STDERR_FILENO)};
    text_deinit(&delivered->error);
    text_deinit(&delivered->json_members);
    /* Once the full text has been shown as a warning, an error needs only a recap. */
    if (delivered->shown_whole || (show && response.action == ACTION_REPORT && !response.fatal))
        diagnosis_recap(&delivered->error, &d, style);
    else
        diagnosis_text(&delivered->error, &d, style);
    if (settings()->report_folder)
        json_put_diagnosis(&delivered->json_members, &d);

    style.error = response.fatal || response.action == ACTION_ABORT;
    if (show && response.action == ACTION_NOTE)
        diagnosis_note(&delivery->text, &d, style);
    else if (style.error)
        add_error(delivery, delivered);
    else if (show)
        diagnosis_text(&delivery->text, &d, style);
    delivered->shown_whole |= response.action != ACTION_NOTE;
    add_report_line(delivery, delivered);
}

static void add_diagnosis(struct delivery *delivery, const struct diagnosis *d)
{
    struct response response = delivery->response;
    struct memo_key key = key_of(d);
    bool new_cause = !memo_find(key);
    bool new_file = memo_first_time((struct memo_key){MEMO_FILE_MENTIONED, key.name, 0});
    struct delivered *delivered =
        memo_add(key, &(struct delivered){.cause = d->cause}, sizeof *delivered);
    last_recoverable = response.fatal || !d->unit ? NULL : delivered;
    if (!delivered) {
        delivery->text.failed = true;
        return;
    }
    /* A library gets only one note, whatever the causes. */
    bool show = response.action == ACTION_NOTE ? new_file : !delivered->shown_whole;
    if (new_cause || show || (response.fatal && !delivered->reported_fatal))
        add_output(delivery, delivered, *d, show);
}

static void write_out(struct delivery *delivery, enum cause cause)
{
    const struct settings *values = settings();
    struct text *text = &delivery->text;
    bool stops = delivery->response.action == ACTION_ABORT;
    if (values->termination_log && text->length && !text->failed &&
        (delivery->response.fatal || stops))
        termination_log_write(values->termination_log, text, text);
    if (values->report_folder && delivery->lines.length)
        report_file_append(values->report_folder, &delivery->lines, text);
    if (stops)
        notice_stopping(text, values->exit_code, cause);
    /*
     * With no memory to say why, the program is better off with CUDA's own error than with a stop.
     */
    if (stops && !text->failed)
        stop_process(text);
    stderr_print(text);
    text_deinit(&delivery->lines);
    free(delivery->script);
}

static void deliver_as(const struct diagnosis *diagnoses, size_t count, struct response response)
{
    PRESERVE_CALLER_STATE;
    SLOW_LOCKED;
    struct delivery delivery = {.response = response};
    for (size_t i = 0; i < count; i++)
        add_diagnosis(&delivery, &diagnoses[i]);
    write_out(&delivery, diagnoses[0].cause);
}

void deliver(const struct diagnosis *diagnoses, size_t count, enum stage stage, enum host_fit host)
{
    deliver_as(diagnoses, count, response_for(settings()->policy, stage, host));
}

void deliver_at_exit(const struct diagnosis *diagnoses, size_t count)
{
    deliver_as(diagnoses, count, (struct response){ACTION_REPORT, true});
}

void deliver_escalate(const char *call, int code)
{
    struct delivered *delivered = last_recoverable;
    if (!delivered)
        return;
    SLOW_LOCKED;
    if (delivered->reported_fatal)
        return;
    struct delivery delivery = {.response =
                                    response_for(settings()->policy, STAGE_LAUNCH, HOST_UNKNOWN)};
    add_error(&delivery, delivered);
    delivered->shown_whole = true;
    notice_launched_anyway(&delivery.text, call, code);
    add_report_line(&delivery, delivered);
    write_out(&delivery, delivered->cause);
}

void deliver_forget_failure(void)
{
    last_recoverable = NULL;
}
