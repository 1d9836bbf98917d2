#include "shim/deliver/deliver.h"

#include "base/terminal.h"
#include "policy/diagnosis/evidence.h"
#include "report/diagnosis_json.h"
#include "report/diagnosis_text.h"
#include "shim/deliver/python.h"
#include "shim/deliver/stop.h"
#include "shim/process/locks.h"
#include "shim/process/output.h"
#include "shim/process/settings.h"
#include "shim/track/cuda.h"

#include <stdlib.h>
#include <unistd.h>

/* One cause in one file, kept in words in case it turns fatal after its image is gone. */
struct finding {
    struct finding *next;
    enum cause cause;
    struct text error, json_members;
    bool shown_whole, reported_fatal;
    pid_t process;
    char file[];
};

struct verdict {
    enum action action;
    bool fatal;
};

/* What one delivery writes. */
struct message {
    struct text words, lines;
    char *script; /* asked for once, since each time may be a wait for the GIL */
    bool script_is_known;
};

static struct finding *findings;
static THREAD_LOCAL struct finding *last_recoverable;

/* Any cause if `cause` is CAUSE_NONE. A forked child has its own report, so it starts afresh. */
static struct finding *find(enum cause cause, const char *file)
{
    pid_t process = getpid();
    struct finding *finding = findings;
    while (finding && ((cause != CAUSE_NONE && finding->cause != cause) ||
                       finding->process != process || strcmp(finding->file, file) != 0))
        finding = finding->next;
    return finding;
}

bool outcome_knows(const struct diagnosis *d)
{
    return find(d->cause, d->file ? d->file : "") != NULL;
}

static void add_error(struct text *words, const struct finding *finding)
{
    text_add(words, text_string(&finding->error));
    words->failed |= finding->error.failed;
}

static struct finding *add_finding(enum cause cause, const char *file)
{
    struct finding *finding = calloc(1, sizeof *finding + strlen(file) + 1);
    if (finding) {
        *finding = (struct finding){.next = findings, .cause = cause, .process = getpid()};
        memcpy(finding->file, file, strlen(file) + 1);
        __atomic_store_n(&findings, finding, __ATOMIC_RELEASE);
    }
    return finding;
}

static void add_report_line(struct text *lines, struct finding *finding, struct verdict verdict)
{
    report_line_begin(lines, "diagnosis");
    json_put_bool(lines, "fatal", verdict.fatal);
    json_put_string(lines, "action", verdict.action == ACTION_ABORT ? "abort" : "report");
    text_printf(lines, ",%s", text_string(&finding->json_members));
    report_line_end(lines);
    lines->failed |= finding->json_members.failed;
    finding->reported_fatal |= verdict.fatal;
}

static void put_in_words(struct message *message, struct finding *finding, struct diagnosis d,
                         struct verdict verdict, bool show)
{
    if (!d.script && !message->script_is_known) {
        message->script = python_script_line();
        message->script_is_known = true;
    }
    if (!d.script)
        d.script = message->script;
    d.policy_is_jit = settings()->policy == POLICY_JIT;
    struct evidence evidence;
    evidence_gather(&evidence, &d, driver_path());

    struct text_style style = {.error = true, .colour = terminal_wants_colour(STDERR_FILENO)};
    text_deinit(&finding->error);
    text_deinit(&finding->json_members);
    /* What is still to be said should it be fatal, now or later. */
    bool warns_whole = show && verdict.action == ACTION_REPORT && !verdict.fatal;
    (finding->shown_whole || warns_whole ? diagnosis_recap : diagnosis_text)(&finding->error, &d,
                                                                             style);
    if (settings()->report_folder)
        json_put_diagnosis(&finding->json_members, &d);
    style.error = verdict.fatal || verdict.action == ACTION_ABORT;
    if (show && verdict.action == ACTION_NOTE) {
        diagnosis_note(&message->words, &d, style);
    } else if (style.error) {
        add_error(&message->words, finding);
    } else if (show) {
        diagnosis_text(&message->words, &d, style);
    }
    finding->shown_whole |= verdict.action != ACTION_NOTE;
    evidence_deinit(&evidence);
}

static void add_diagnosis(struct message *message, const struct diagnosis *d,
                          struct verdict verdict)
{
    const char *file = d->file ? d->file : "";
    struct finding *finding = find(d->cause, file);
    /* A library gets one note, whatever the causes. */
    bool show =
        verdict.action == ACTION_NOTE ? !find(CAUSE_NONE, file) : !finding || !finding->shown_whole;
    bool news = !finding || show || (verdict.fatal && !finding->reported_fatal);
    if (!finding)
        finding = add_finding(d->cause, file);
    last_recoverable = verdict.fatal || !d->unit ? NULL : finding;
    if (!finding) {
        message->words.failed = true;
    } else if (news) {
        put_in_words(message, finding, *d, verdict, show);
        add_report_line(&message->lines, finding, verdict);
    }
}

static void send(struct message *message, enum cause cause, struct verdict verdict)
{
    enum action action = verdict.action;
    if (message->words.length && (verdict.fatal || action == ACTION_ABORT))
        output_termination_log(&message->words);
    if (message->lines.length)
        output_report(&message->lines, &message->words);
    if (action == ACTION_ABORT)
        text_printf(&message->words,
                    "kimgshim: stopping with status %d (KIMG_POLICY=report lets the program "
                    "handle the error; more: kimg explain %s)\n",
                    settings()->exit_code, cause_name(cause));
    /* With no memory to say why, the program is better off with CUDA's own error. */
    if (action == ACTION_ABORT && !message->words.failed)
        stop_process(&message->words);
    if (message->words.length)
        output_stderr(&message->words);
    text_deinit(&message->words);
    text_deinit(&message->lines);
    free(message->script);
}

static void deliver(const struct diagnosis *diagnoses, size_t count, struct verdict verdict)
{
    AS_GUEST;
    SLOW_LOCKED;
    struct message message = {0};
    for (size_t i = 0; i < count; i++)
        add_diagnosis(&message, &diagnoses[i], verdict);
    if (count)
        send(&message, diagnoses[0].cause, verdict);
}

static struct verdict verdict_for(enum stage stage, enum host_fit host)
{
    return (struct verdict){action_for(settings()->policy, stage, host),
                            failure_is_fatal(stage, host)};
}

void outcome_deliver(const struct diagnosis *diagnoses, size_t count, enum stage stage,
                     enum host_fit host)
{
    deliver(diagnoses, count, verdict_for(stage, host));
}

void outcome_deliver_at_exit(const struct diagnosis *diagnoses, size_t count)
{
    deliver(diagnoses, count, (struct verdict){ACTION_REPORT, true});
}

void outcome_escalate(const char *call, int code)
{
    struct finding *finding = last_recoverable;
    if (!finding)
        return;
    SLOW_LOCKED;
    if (finding->reported_fatal)
        return;
    struct verdict verdict = verdict_for(STAGE_LAUNCH, HOST_UNKNOWN);
    struct message message = {0};
    add_error(&message.words, finding);
    finding->shown_whole = true;
    text_printf(&message.words,
                "kimgshim: the program went on to launch the kernel that it did not get: %s "
                "returned %d\n",
                call, code);
    add_report_line(&message.lines, finding, verdict);
    send(&message, finding->cause, verdict);
}

void outcome_forget_failure(void)
{
    last_recoverable = NULL;
}
