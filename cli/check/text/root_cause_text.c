#include "cli/check/text/check_page.h"
#include "policy/diagnosis/remedy.h"
#include "report/diagnosis_text.h"
#include "report/installation_text.h"
#include "report/rows.h"

#define OTHER_FILES_SHOWN 5

static const char *package_name_of(const struct check_row *row)
{
    return row->file->package ? row->file->package->name : "";
}

static void add_other_files(struct text *out, const struct root_cause *cause)
{
    const struct check_row *main = cause->main;
    AUTO(words) packages = {0};
    size_t files = 0;
    for (size_t i = 0; i < cause->count; i++) {
        const struct check_row *row = cause->rows[i];
        bool differs = row->diagnosis.cause != main->diagnosis.cause;
        if (row->file == main->file || (i && row->file == cause->rows[i - 1]->file))
            continue;
        if (strcmp(package_name_of(row), package_name_of(main)) != 0)
            words_add(&packages, "%s", package_name_of(row));
        else if (++files <= OTHER_FILES_SHOWN)
            add_row_printf(out, files == 1 ? "also" : "", "%s (%s%s%s)\n", row->file->path,
                           check_row_cell(row), differs ? ": " : "",
                           differs ? cause_name(row->diagnosis.cause) : "");
    }
    if (files > OTHER_FILES_SHOWN)
        add_row_printf(out, "", "and %zu more files\n", files - OTHER_FILES_SHOWN);
    if (!packages.count)
        return;
    begin_row(out, "also in");
    for (size_t i = 0; i < packages.count; i++)
        check_list_add(out, !i, packages.items[i]);
    text_add(out, "\n");
}

static void add_other_gpus(struct text *out, const struct check *check,
                           const struct root_cause *cause)
{
    size_t shown = 0;
    for (size_t i = 0; i < check->device_count; i++) {
        if (!cause->on_gpu[i] || cause->on_gpu[i] == cause->main)
            continue;
        if (!shown)
            begin_row(out, "also on");
        check_list_add_gpu(out, !shown++, check, &check->devices[i]);
    }
    text_add(out, shown ? "\n" : "");
}

void root_cause_text(struct text *out, const struct check *check, const struct root_cause *cause,
                     bool colour)
{
    const struct check_row *main = cause->main;
    struct diagnosis d = main->diagnosis;
    /* If no kernel of a package's library loads, the names of three of them tell nothing. */
    bool without_kernels = main->file->package && main->file->origin != INPUT_NAMED &&
                           main->verdict.kind == VERDICT_FAIL;
    if (row_blames_machine(main))
        d.file = NULL;
    if (row_blames_machine(main) && d.cause != CAUSE_CONTAINER_REFUSED)
        d.container_image = NULL;
    diagnosis_text(out, &d, (struct text_style){true, colour, without_kernels});
    if (!row_blames_machine(main)) {
        if (main->verdict.deciding && main->verdict.kind != VERDICT_DAMAGED)
            check_verdict_rows(out, main);
        add_other_files(out, cause);
    }
    if (d.cause != CAUSE_IMAGE_CORRUPT)
        add_other_gpus(out, check, cause);
}

/* This is one first remedy, with all that it is for. Its name is its text, and then its place. */
struct advice {
    size_t remedy_length;
    struct words subjects;
    bool *gpus;
    UT_hash_handle hh;
    char name[];
};

static void add_to_advice(struct advice **all, const struct check *check,
                          const struct check_row *row)
{
    AUTO(remedies) remedies;
    remedies_init(&row->diagnosis, &remedies);
    if (!remedies.count)
        return;
    AUTO(text) name = {0}, subject = {0};
    diagnosis_first_remedy(&name, &row->diagnosis);
    size_t remedy_length = name.length;
    /* Commands for different images or environments are run in different places. */
    if (check->inputs->next && row->file->input_kind != INPUT_IS_PATH && !row_blames_machine(row))
        text_printf_safe(&name, " in %s", row->file->input_name);
    struct advice *advice = HASH_FIND_OR_ADD(*all, text_string(&name), name.length);
    advice->remedy_length = remedy_length;
    advice->gpus = advice->gpus ?: or_exit(calloc(check->device_count, sizeof *advice->gpus));
    advice->gpus[row->device - check->devices] = true;
    /* A remedy may be about the package that brought the file, or about the file's own. */
    const struct package *package =
        row->diagnosis.compiler_user ?: remedies.items[0].package ?: row->file->package;
    if (package)
        describe_package(&subject, package);
    if (row->diagnosis.cause == CAUSE_CONTAINER_REFUSED)
        words_add(&advice->subjects, "%s", row->file->input_name);
    else if (!row_blames_machine(row))
        words_add(&advice->subjects, "%s", package ? text_string(&subject) : row->file->path);
}

static void add_advice(struct text *out, const struct check *check, const struct advice *advice)
{
    text_add(out, advice->subjects.count ? "What to do about " : "What to do about the driver");
    check_add_few(out, &advice->subjects);
    text_add(out, advice->name + advice->remedy_length);
    bool is_for_all = !memchr(advice->gpus, false, check->device_count);
    text_add(out, is_for_all ? "" : " on ");
    for (size_t i = 0, shown = 0; !is_for_all && i < check->device_count; i++) {
        if (advice->gpus[i])
            check_list_add_gpu(out, !shown++, check, &check->devices[i]);
    }
    text_add(out, ":\n");
    text_add_bytes(out, advice->name, advice->remedy_length);
}

static void destroy_advice(struct advice *advice)
{
    words_deinit(&advice->subjects);
    free(advice->gpus);
    free(advice);
}

void root_causes_advice(struct text *out, const struct check *check)
{
    struct advice *all = NULL;
    for (const struct root_cause *cause = check->root_causes; cause; cause = cause->hh.next) {
        for (size_t i = 0; i < check->device_count; i++) {
            if (cause->on_gpu[i])
                add_to_advice(&all, check, cause->on_gpu[i]);
        }
    }
    text_add(out, all ? "\n" : "");
    for (const struct advice *advice = all; advice; advice = advice->hh.next)
        add_advice(out, check, advice);
    HASH_DESTROY(all, destroy_advice);
}
