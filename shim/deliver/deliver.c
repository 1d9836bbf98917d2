#include "shim/deliver/deliver.h"

#include "base/io.h"
#include "probe/machine/sibling.h"
#include "report/diagnosis_json.h"
#include "report/diagnosis_text.h"
#include "report/report_file.h"
#include "shim/deliver/call_site.h"
#include "shim/deliver/exit.h"
#include "shim/loader/objects.h"
#include "shim/process/locks.h"
#include "shim/process/process.h"
#include "shim/process/store.h"
#include "shim/python/python.h"
#include "shim/track/capture.h"
#include "shim/track/launch_counts.h"
#include "shim/track/legacy_static_runtime.h"

#include <unistd.h>

#define UNCHECKED_LAUNCHES_LIMIT 200

/*
 * What has been said about one cause in one file. Its output is kept, because the failure may turn
 * fatal after its image is gone. LOCK_SLOW guards it.
 */
struct delivered {
    enum cause cause;
    struct text error; /* what is still to be printed if it turns fatal */
    struct text json_members;
    const char *line; /* the one-line form, for the error string */
    bool shown_whole, reported_fatal;
};

/* One delivery collects its output here, and writes it in one go. */
struct delivery {
    struct response response;
    struct text text, lines;
    struct call_site site; /* It is read only if needed, since that may mean a wait for the GIL. */
    bool site_is_known;
    struct file_context context;
    struct package compiler_package;
    struct sites sites;
    char *sibling, *kernel_cache;
    int code; /* what the program is told */
    bool has_new_error;
};

static THREAD_LOCAL struct delivered *last_failure;

/* This is the lasting one-line diagnosis that goes into the text of the thread's latest error. */
static THREAD_LOCAL struct raised_line {
    const char *text;
    int code;
    bool fatal;
} latest;

/* This counts how often the program has fetched an error, or asked for its name or its text. */
static unsigned checks;

/* This says how to abort if the thread's last launch was one too many. */
static THREAD_LOCAL enum {
    GO_ON,
    INTERRUPT_SCRIPT,
    EXIT_PROGRAM
} due_abort;

static struct store_key key_of(const struct diagnosis *d)
{
    return (struct store_key){STORED_DELIVERED, d->file ? d->file : "", d->cause};
}

bool deliver_has_seen(const struct diagnosis *d)
{
    return store_find(key_of(d)) != NULL;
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
                          response.action == ACTION_ABORT ? "abort"
                          : response.raises               ? "raise"
                                                          : "report",
                          &delivered->json_members);
    delivery->has_new_error |= response.fatal && !delivered->reported_fatal;
    delivered->reported_fatal |= response.fatal;
}

static const struct call_site *site_of(struct delivery *delivery, const struct diagnosis *d)
{
    if (!delivery->site_is_known)
        call_site_init(d->kernel, &delivery->site);
    delivery->site_is_known = true;
    return &delivery->site;
}

/* These facts are slow to read and never affect the cause, so they wait until there is output. */
static void add_details(struct delivery *delivery, struct diagnosis *d)
{
    const struct call_site *site = site_of(delivery, d);
    d->script = site->script.length && !site->script.failed ? site->script.bytes : NULL;
    d->caller = site->function;
    d->caller_file = site->function_file;
    d->policy_is_jit = settings()->policy == POLICY_JIT;
    file_context_read(d->file, true, &delivery->context);
    diagnosis_add_context(d, &delivery->context);
    d->site = sites_find(&delivery->sites, d->file, d->package);
    if (!delivery->sibling && diagnosis_may_have_sibling(d))
        delivery->sibling = sibling_find(d->file, d->device, host_fits);
    d->sibling = diagnosis_may_have_sibling(d) ? delivery->sibling : NULL;
    /* A cache can be large, so it is searched only for a lone cubin. */
    bool is_cubin = d->in_memory && d->unit && d->unit->image_count == 1 &&
                    d->unit->images->kind == IMAGE_CUBIN;
    if (!delivery->kernel_cache)
        delivery->kernel_cache = triton_cache_of(d->file, is_cubin ? &d->unit->source : NULL);
    d->kernel_cache = delivery->kernel_cache;
    AUTO_FREE char *nvrtc = d->in_memory ? object_name_starting("libnvrtc.so") : NULL;
    d->compiler_release = nvrtc ? library_version(nvrtc) : 0;
    AUTO_FREE char *real = nvrtc ? realpath(nvrtc, NULL) : NULL;
    if (real && package_of_file(real, &delivery->compiler_package))
        d->compiler_package = &delivery->compiler_package;
}

static const char *lasting_line(const struct diagnosis *d)
{
    AUTO(text) line = {0};
    diagnosis_line(&line, d, (struct text_style){.error = true});
    return line.failed ? NULL : store_intern(line.bytes);
}

static void add_output(struct delivery *delivery, struct delivered *delivered, struct diagnosis d,
                       bool show)
{
    add_details(delivery, &d);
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
    delivered->line = delivered->line ?: lasting_line(&d);

    style.error = response.fatal || response.action == ACTION_ABORT;
    if (show && response.action == ACTION_NOTE && d.exit_status) {
        diagnosis_line(&delivery->text, &d, style);
        text_add(&delivery->text, "\n");
    } else if (show && response.action == ACTION_NOTE)
        diagnosis_note(&delivery->text, &d, style);
    else if (style.error)
        add_error(delivery, delivered);
    else if (show)
        diagnosis_text(&delivery->text, &d, style);
    delivered->shown_whole |= response.action != ACTION_NOTE;
    if (!delivered->reported_fatal)
        add_report_line(delivery, delivered);
}

/* A later failure in the same file may be of another unit or GPU, so the headline is the key. */
static const char *raised_line(struct delivery *delivery, struct diagnosis d)
{
    AUTO(text) key_text = {0};
    text_printf(&key_text, "%s\n", d.file ? d.file : "");
    diagnosis_summary(&key_text, &d);
    struct store_key key = {STORED_RAISED_LINE, text_string(&key_text), 0};
    const char **known = key_text.failed ? NULL : store_find(key);
    if (known)
        return *known;
    add_details(delivery, &d);
    const char *lasting = lasting_line(&d);
    if (lasting && !key_text.failed)
        store_add(key, &lasting, sizeof lasting);
    return lasting;
}

/*
 * pytest and Jupyter show each test or cell with its own output, and pytest hides that of an
 * expected failure. So a raised error is printed again wherever it is new. By default, that takes a
 * captured stderr.
 */
static bool is_new_place(struct delivery *delivery, const struct diagnosis *d)
{
    if (delivery->response.fails_process && is_original_stderr(STDERR_FILENO))
        return false;
    const struct call_site *site = site_of(delivery, d);
    AUTO(text) place = {0};
    text_printf(&place, "%s\n%s\n%s\n%s", key_of(d).name, text_string(&site->script),
                site->function ?: "", getenv("PYTEST_CURRENT_TEST") ?: "");
    return store_first_time((struct store_key){STORED_RAISED_AT, text_string(&place), d->cause});
}

static void add_diagnosis(struct delivery *delivery, const struct diagnosis *d)
{
    struct response response = delivery->response;
    struct store_key key = key_of(d);
    bool new_cause = !store_find(key);
    bool new_file = store_first_time((struct store_key){STORED_FILE_MENTIONED, key.name, 0});
    struct delivered *delivered =
        store_add(key, &(struct delivered){.cause = d->cause}, sizeof *delivered);
    last_failure = d->unit ? delivered : NULL;
    if (!delivered) {
        delivery->text.failed = true;
        return;
    }
    if (response.raises)
        delivered->line = raised_line(delivery, *d);
    if (response.raises && response.fatal && is_new_place(delivery, d))
        delivered->shown_whole = false;
    /* A library gets only one note, whatever the causes. */
    bool show = response.action == ACTION_NOTE
                    ? (new_file || d->exit_status) && !delivery->text.length
                    : !delivered->shown_whole;
    bool escalates =
        response.fatal && (!delivered->reported_fatal || response.action == ACTION_ABORT);
    if (new_cause || show || escalates)
        add_output(delivery, delivered, *d, show);
}

static void write_out(struct delivery *delivery, const struct delivered *first)
{
    const struct settings *values = settings();
    struct response response = delivery->response;
    struct text *text = &delivery->text;
    bool aborts = response.action == ACTION_ABORT, stops = first && aborts,
         says_error = text->length;
    if (values->termination_log && text->length && !text->failed && (response.fatal || aborts))
        termination_log_write(values->termination_log, text, text);
    if (values->report_folder && delivery->lines.length)
        report_file_append(values->report_folder, &delivery->lines, text);
    if (stops)
        text_printf(text,
                    "kimgshim: stopping with status %d (KIMG_POLICY=raise lets the program handle "
                    "the error; more: kimg explain %s)\n",
                    values->exit_code, cause_name(first->cause));
    /*
     * With no memory to say why, the program is better off with CUDA's own error than with a stop.
     */
    if (stops && !text->failed)
        stop_process(text);
    if (first && response.raises) {
        latest = (struct raised_line){first->line, delivery->code, response.fatal};
        if (response.fatal)
            exit_status_note_failure(first->cause, response.fails_process);
        if (response.fatal && says_error)
            text_printf(text,
                        "kimgshim: handing the error back to the program (more: kimg explain %s)\n",
                        cause_name(first->cause));
    }
    if (response.fails_process && delivery->has_new_error && !text->failed) {
        stderr_print_past_capture(text_string(text));
        text_clear(text);
        /* The program may now die by abort or _exit, where nothing can safely be written. */
        launch_counts_write();
    }
    stderr_print(text);
    text_deinit(&delivery->lines);
    call_site_deinit(&delivery->site);
    sites_deinit(&delivery->sites);
    free(delivery->sibling);
    free(delivery->kernel_cache);
}

/*
 * A loop fails with one kernel on one call stack, where a run of tests has many of either. The
 * count starts again whenever the program checks an error.
 */
static void count_unchecked_launch(struct delivery *delivery, const struct diagnosis *d)
{
    const struct call_site *site = site_of(delivery, d);
    AUTO(text) name = {0};
    text_printf(&name, "%s\n%s", d->kernel ?: "", getenv("PYTEST_CURRENT_TEST") ?: "");
    struct unchecked {
        unsigned launches, checks;
    } *count = store_add(
        (struct store_key){STORED_UNCHECKED_LAUNCHES, text_string(&name), site->stack_hash},
        &(struct unchecked){0}, sizeof *count);
    unsigned checks_now = __atomic_load_n(&checks, __ATOMIC_RELAXED);
    if (count && count->checks != checks_now)
        *count = (struct unchecked){.checks = checks_now};
    /* An exception cannot reach a thread that is outside the script, and an exit would lose data.
     */
    if (count && ++count->launches % UNCHECKED_LAUNCHES_LIMIT == 0)
        due_abort = site->has_own_frames ? INTERRUPT_SCRIPT
                    : site->in_python    ? GO_ON
                                         : EXIT_PROGRAM;
}

static void deliver_with(struct delivery *delivery, const struct diagnosis *diagnoses, size_t count,
                         enum stage stage)
{
    struct diagnosis first = diagnoses[0];
    if (first.in_memory && !first.file)
        first.file = site_of(delivery, &first)->loader;
    for (size_t i = 0; i < count; i++)
        add_diagnosis(delivery, i ? &diagnoses[i] : &first);
    if (delivery->response.fails_process && stage == STAGE_LAUNCH)
        count_unchecked_launch(delivery, &first);
    write_out(delivery, store_find(key_of(&first)));
}

void deliver(const struct diagnosis *diagnoses, size_t count, enum stage stage, enum host_fit host)
{
    PRESERVE_CALLER_STATE;
    SLOW_LOCKED;
    struct delivery delivery = {response_for(settings()->policy, stage, host),
                                .code = diagnoses->code};
    deliver_with(&delivery, diagnoses, count, stage);
}

void deliver_refused_launch(const struct diagnosis *diagnosis, int code)
{
    enum policy policy = code ? settings()->policy : POLICY_ABORT;
    struct delivery delivery = {response_for(policy, STAGE_LAUNCH, HOST_UNKNOWN), .code = code};
    deliver_with(&delivery, diagnosis, 1, STAGE_LAUNCH);
}

void deliver_at_exit(const struct diagnosis *diagnoses, size_t count, enum need need, int status)
{
    SLOW_LOCKED;
    struct delivery delivery = {response_at_exit(settings()->policy, need), .site_is_known = true};
    for (size_t i = 0; i < count; i++)
        add_diagnosis(&delivery, &diagnoses[i]);
    if (delivery.response.action == ACTION_NOTE && need == NEED_NONE)
        text_clear(&delivery.text);
    if (delivery.response.action == ACTION_ABORT && !status)
        exit_status_note_failure(diagnoses->cause, true);
    write_out(&delivery, NULL);
}

void deliver_escalate(const char *call, int code)
{
    struct delivered *delivered = last_failure;
    if (!delivered)
        return;
    SLOW_LOCKED;
    struct delivery delivery = {response_for(settings()->policy, STAGE_LAUNCH, HOST_UNKNOWN),
                                .code = code};
    if (!delivered->reported_fatal || delivery.response.action == ACTION_ABORT) {
        add_error(&delivery, delivered);
        delivered->shown_whole = true;
        text_printf(&delivery.text,
                    "kimgshim: the program went on to launch the kernel that it did not get: %s "
                    "returned %d\n",
                    call, code);
        add_report_line(&delivery, delivered);
    }
    if (delivery.response.fails_process)
        count_unchecked_launch(&delivery, &(struct diagnosis){0});
    write_out(&delivery, delivered);
}

void deliver_forget_failure(void)
{
    last_failure = NULL;
    /* A failed launch is often noticed only after later calls have succeeded. */
    if (!latest.fatal)
        latest.text = NULL;
}

void raised_forget_code(int code)
{
    if (latest.code == code)
        latest.text = NULL;
}

const char *raised_error_string(int code, const char *text)
{
    raised_note_check(code);
    if (!latest.text || latest.code != code || !text || thread.outer)
        return text;
    PRESERVE_CALLER_STATE;
    AUTO_FREE char *longer = string_printf("%s; %s", text, latest.text);
    return (longer ? store_intern(longer) : NULL) ?: text;
}

void raised_note_check(int code)
{
    if (code && !thread.outer)
        __atomic_add_fetch(&checks, 1, __ATOMIC_RELAXED);
}

void deliver_abort_if_unchecked(const struct call *call)
{
    static bool exiting;
    typeof(due_abort) how = due_abort;
    due_abort = GO_ON;
    /* A static runtime's errors are checked by calls that the shim does not see. */
    if (how == GO_ON || !settings()->exit_code || call_is_from_runtime(call) ||
        (how == EXIT_PROGRAM && __atomic_exchange_n(&exiting, true, __ATOMIC_RELAXED)))
        return;
    struct text notice = {0};
    text_printf(&notice,
                "kimgshim: one kernel has failed to launch %d times, and the program has not asked "
                "for the error; aborting\n",
                UNCHECKED_LAUNCHES_LIMIT);
    stderr_print(&notice);
    if (how == INTERRUPT_SCRIPT) {
        python_interrupt();
    } else if (thread_is_main()) {
        exit(settings()->exit_code);
    } else {
        /* Destructors would pull the program's data from under its main thread, or wait for this
         * one. */
        SLOW_LOCKED;
        stop_process(&notice);
    }
}
