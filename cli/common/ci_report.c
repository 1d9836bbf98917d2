#include "cli/common/ci_report.h"

#include "cli/common/alloc.h"

#include <strings.h>

/* These give the spelling of each character that is special in a format. */
typedef const char *const escape_table[256];

static escape_table xml = {['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;"};
static escape_table github_message = {['%'] = "%25", ['\n'] = "%0A"};
static escape_table github_property = {['%'] = "%25", [':'] = "%3A", [','] = "%2C"};
/* Renderers disagree on an escaped bar in a table's code span. */
static escape_table table_cell = {['|'] = "\\x7c"};

void ci_report_deinit(struct ci_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        text_deinit(&report->entries[i].code);
        text_deinit(&report->entries[i].subject);
        text_deinit(&report->entries[i].summary);
        text_deinit(&report->entries[i].details);
        text_deinit(&report->entries[i].file);
    }
    free(report->entries);
    text_deinit(&report->conclusion);
}

struct ci_entry *ci_report_add(struct ci_report *report, enum level level, const char *code)
{
    APPEND_OR_EXIT(report->entries, report->count, (struct ci_entry){.level = level});
    struct ci_entry *entry = &report->entries[report->count - 1];
    text_add_safe(&entry->code, code);
    return entry;
}

/* Adds `lead` as it is, and then `text` escaped. */
static void add_escaped(struct text *out, const char *lead, const struct text *text,
                        escape_table escapes)
{
    text_add(out, lead);
    for (const char *at = text_string(text); *at; at++) {
        if (escapes[(unsigned char)*at])
            text_add(out, escapes[(unsigned char)*at]);
        else
            text_add_bytes(out, at, 1);
    }
}

static void write_text(struct text *out, const struct ci_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        if (report->entries[i].details.length)
            text_printf(out, "%s\n", text_string(&report->entries[i].details));
    }
    text_add(out, text_string(&report->conclusion));
}

static void add_test_case(struct text *out, const struct ci_report *report,
                          const struct ci_entry *e)
{
    text_printf(out, "    <testcase classname=\"%s\"", report->name);
    add_escaped(out, " name=\"", &e->subject, xml);
    if (e->level == LEVEL_PASS) {
        text_add(out, "\"/>\n");
    } else if (e->level == LEVEL_WARNING) {
        add_escaped(out, "\">\n      <system-out>", &e->details, xml);
        text_add(out, "</system-out>\n    </testcase>\n");
    } else {
        const char *element = e->level == LEVEL_FAILURE ? "failure" : "error";
        text_printf(out, "\">\n      <%s", element);
        add_escaped(out, " type=\"", &e->code, xml);
        add_escaped(out, "\" message=\"", &e->summary, xml);
        add_escaped(out, "\">", &e->details, xml);
        text_printf(out, "</%s>\n    </testcase>\n", element);
    }
}

static void write_junit(struct text *out, const struct ci_report *report)
{
    size_t counts[LEVEL_COUNT] = {0};
    for (size_t i = 0; i < report->count; i++)
        counts[report->entries[i].level]++;
    text_printf(out,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite "
                "name=\"%s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"0\">\n",
                report->name, report->count, counts[LEVEL_FAILURE], counts[LEVEL_UNKNOWN]);
    for (size_t i = 0; i < report->count; i++)
        add_test_case(out, report, &report->entries[i]);
    add_escaped(out, "    <system-out>", &report->conclusion, xml);
    text_add(out, "</system-out>\n  </testsuite>\n</testsuites>\n");
}

/* Line breaks are escaped, so that a file's name cannot start a workflow command of its own. */
static void write_github(struct text *out, const struct ci_report *report)
{
    EACH_ITEM(const struct ci_entry, e, report->entries, report->count) {
        if (e->level == LEVEL_PASS || e->is_covered)
            continue;
        text_add(out, e->level == LEVEL_FAILURE ? "::error " : "::warning ");
        if (e->file.length) {
            add_escaped(out, "file=", &e->file, github_property);
            text_printf(out, ",line=%u,", e->line ?: 1);
        }
        add_escaped(out, "title=", &e->code, github_property);
        add_escaped(out, " in ", &e->subject, github_property);
        add_escaped(out, "::", &e->details, github_message);
        text_add(out, "\n");
    }
    text_printf(out, "::notice title=%s", report->name);
    add_escaped(out, "::", &report->conclusion, github_message);
    text_add(out, "\n");
}

/*
 * Adds more backticks than `text` has in a row, so that all of it is code. Inside code, nothing is
 * markup, a link or a mention.
 */
static void add_fence(struct text *out, const struct text *text, size_t least)
{
    for (const char *at = text_string(text); (at = strchr(at, '`')); at += strspn(at, "`")) {
        if (strspn(at, "`") >= least)
            least = strspn(at, "`") + 1;
    }
    while (least--)
        text_add(out, "`");
}

static void add_cell(struct text *out, const struct text *text)
{
    text_add(out, " ");
    add_fence(out, text, 1);
    add_escaped(out, " ", text, table_cell);
    text_add(out, " ");
    add_fence(out, text, 1);
    text_add(out, " |");
}

void markdown_add_block(struct text *out, const struct text *lines)
{
    text_add(out, "\n");
    add_fence(out, lines, 3);
    text_printf(out, "text\n%s", text_string(lines));
    add_fence(out, lines, 3);
    text_add(out, "\n");
}

static void write_markdown(struct text *out, const struct ci_report *report)
{
    text_printf(out, "### %s (kimgshim " KIMG_VERSION ")\n", report->name);
    markdown_add_block(out, &report->conclusion);
    text_add(out, "\n| Result | Cause | Where |\n|---|---|---|\n");
    for (int level = LEVEL_FAILURE; level >= LEVEL_PASS; level--) {
        EACH_ITEM(const struct ci_entry, e, report->entries, report->count) {
            if ((int)e->level != level)
                continue;
            text_printf(out, "| %s |", level_name(e->level));
            if (e->level == LEVEL_PASS)
                text_add(out, " |");
            else
                add_cell(out, &e->code);
            add_cell(out, &e->subject);
            text_add(out, "\n");
        }
    }
    for (size_t i = 0; i < report->count; i++) {
        if (report->entries[i].details.length && !report->entries[i].is_covered)
            markdown_add_block(out, &report->entries[i].details);
    }
}

static const struct {
    const char *name;
    void (*write)(struct text *out, const struct ci_report *report);
} formats[FORMAT_COUNT] = {
    [FORMAT_TEXT] = {"text", write_text},
    [FORMAT_JSON] = {"json", NULL},
    [FORMAT_JUNIT] = {"junit", write_junit},
    [FORMAT_GITHUB] = {"github", write_github},
    [FORMAT_MARKDOWN] = {"markdown", write_markdown},
};

enum format format_parse(const struct command *command, const char *name)
{
    for (enum format format = FORMAT_TEXT; format < FORMAT_COUNT; format++) {
        if (strcasecmp(name, formats[format].name) == 0)
            return format;
    }
    command_refuse(command, "--format: '%s' is not text, json, junit, github or markdown", name);
}

void format_ci_report(struct text *out, enum format format, const struct ci_report *report)
{
    formats[format].write(out, report);
    out->failed |= report->conclusion.failed;
    EACH_ITEM(const struct ci_entry, e, report->entries, report->count)
        out->failed |=
            e->code.failed || e->subject.failed || e->summary.failed || e->details.failed;
}
