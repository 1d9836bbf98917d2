#include "report/cli/ci_report.h"

#include "base/cli/alloc.h"

/* What a character becomes; a list ends with a zero. */
struct escape {
    char character;
    const char *spelling;
};

static const struct escape xml[] = {
    {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {0},
};
static const struct escape github_message[] = {{'%', "%25"}, {'\n', "%0A"}, {0}};
static const struct escape github_property[] = {{'%', "%25"}, {':', "%3A"}, {',', "%2C"}, {0}};
/* Renderers disagree on an escaped bar in a table's code span. */
static const struct escape table_cell[] = {{'|', "\\x7c"}, {0}};

void sheet_deinit(struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++) {
        text_deinit(&sheet->entries[i].code);
        text_deinit(&sheet->entries[i].subject);
        text_deinit(&sheet->entries[i].summary);
        text_deinit(&sheet->entries[i].details);
    }
    free(sheet->entries);
    text_deinit(&sheet->conclusion);
}

struct sheet_entry *sheet_add(struct sheet *sheet, enum grade grade, const char *code)
{
    MUST_GROW(sheet->entries, sheet->count);
    struct sheet_entry *entry = &sheet->entries[sheet->count++];
    *entry = (struct sheet_entry){.grade = grade};
    text_add_safe(&entry->code, code);
    return entry;
}

bool sheet_failed(const struct sheet *sheet)
{
    bool failed = sheet->conclusion.failed;
    for (size_t i = 0; i < sheet->count; i++) {
        const struct sheet_entry *e = &sheet->entries[i];
        failed |= e->code.failed || e->subject.failed || e->summary.failed || e->details.failed;
    }
    return failed;
}

const char *grade_name(enum grade grade)
{
    static const char names[GRADE_COUNT][8] = {"ok", "warning", "unknown", "error"};
    return names[grade];
}

/* Adds `lead` as it is, and then `text` escaped. */
static void add_escaped(struct text *out, const char *lead, const struct text *text,
                        const struct escape *escapes)
{
    text_add(out, lead);
    for (const char *at = text_string(text); *at; at++) {
        const struct escape *escape = escapes;
        while (escape->character && escape->character != *at)
            escape++;
        if (escape->character)
            text_add(out, escape->spelling);
        else
            text_add_bytes(out, at, 1);
    }
}

void sheet_text(struct text *out, const struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++) {
        if (sheet->entries[i].details.length)
            text_printf(out, "%s\n", text_string(&sheet->entries[i].details));
    }
    text_add(out, text_string(&sheet->conclusion));
}

static void add_test_case(struct text *out, const struct sheet *sheet, const struct sheet_entry *e)
{
    text_printf(out, "    <testcase classname=\"%s\"", sheet->name);
    add_escaped(out, " name=\"", &e->subject, xml);
    if (e->grade == GRADE_PASS) {
        text_add(out, "\"/>\n");
    } else if (e->grade == GRADE_WARNING) {
        add_escaped(out, "\">\n      <system-out>", &e->details, xml);
        text_add(out, "</system-out>\n    </testcase>\n");
    } else {
        const char *element = e->grade == GRADE_FAILURE ? "failure" : "error";
        text_printf(out, "\">\n      <%s", element);
        add_escaped(out, " type=\"", &e->code, xml);
        add_escaped(out, "\" message=\"", &e->summary, xml);
        add_escaped(out, "\">", &e->details, xml);
        text_printf(out, "</%s>\n    </testcase>\n", element);
    }
}

void sheet_junit(struct text *out, const struct sheet *sheet)
{
    size_t counts[GRADE_COUNT] = {0};
    for (size_t i = 0; i < sheet->count; i++)
        counts[sheet->entries[i].grade]++;
    text_printf(out,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite "
                "name=\"%s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"0\">\n",
                sheet->name, sheet->count, counts[GRADE_FAILURE], counts[GRADE_UNKNOWN]);
    for (size_t i = 0; i < sheet->count; i++)
        add_test_case(out, sheet, &sheet->entries[i]);
    add_escaped(out, "    <system-out>", &sheet->conclusion, xml);
    text_add(out, "</system-out>\n  </testsuite>\n</testsuites>\n");
}

/* Every line is a command of ours, so none can be taken for another. */
void sheet_github(struct text *out, const struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++) {
        const struct sheet_entry *e = &sheet->entries[i];
        if (e->grade == GRADE_PASS)
            continue;
        text_add(out, e->grade == GRADE_FAILURE ? "::error" : "::warning");
        add_escaped(out, " title=", &e->code, github_property);
        add_escaped(out, " in ", &e->subject, github_property);
        add_escaped(out, "::", &e->details, github_message);
        text_add(out, "\n");
    }
    text_printf(out, "::notice title=%s", sheet->name);
    add_escaped(out, "::", &sheet->conclusion, github_message);
    text_add(out, "\n");
}

/* More backticks than `text` has in a row. Inside code, nothing is markup, a link or a mention. */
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

static void add_block(struct text *out, const struct text *lines)
{
    text_add(out, "\n");
    add_fence(out, lines, 3);
    text_printf(out, "text\n%s", text_string(lines));
    add_fence(out, lines, 3);
    text_add(out, "\n");
}

void sheet_markdown(struct text *out, const struct sheet *sheet)
{
    text_printf(out, "### %s (kimgshim " KIMG_VERSION ")\n", sheet->name);
    add_block(out, &sheet->conclusion);
    text_add(out, "\n| Result | Cause | Where |\n|---|---|---|\n");
    for (int grade = GRADE_FAILURE; grade >= GRADE_PASS; grade--) {
        for (size_t i = 0; i < sheet->count; i++) {
            const struct sheet_entry *e = &sheet->entries[i];
            if ((int)e->grade != grade)
                continue;
            text_printf(out, "| %s |", grade_name(e->grade));
            if (e->grade == GRADE_PASS)
                text_add(out, " |");
            else
                add_cell(out, &e->code);
            add_cell(out, &e->subject);
            text_add(out, "\n");
        }
    }
    for (size_t i = 0; i < sheet->count; i++) {
        if (sheet->entries[i].details.length)
            add_block(out, &sheet->entries[i].details);
    }
}
