#include "cli/check/check_files.h"

#include "cli/check/rules/machine_faults.h"
#include "cli/common/alloc.h"
#include "cli/input/program.h"
#include "cli/input/toolkit.h"
#include "policy/tables/cuda_libraries.h"
#include "probe/machine/ptxas.h"
#include "probe/machine/sibling.h"

/* A failing row's diagnosis borrows these. */
struct row_details {
    struct file_context context;
    struct library_versions on_disk;
    char *sibling;
};

struct forecast_tool {
    struct forecaster forecaster;
    struct ptxas ptxas;
};

/* The unit's own options are left out, because a file is not trusted to write a command line. */
static char *run_ptxas(void *context, struct cursor ptx, struct arch target)
{
    const struct forecast_tool *tool = context;
    if (!tool->ptxas.path)
        return NULL;
    AUTO(blob) cubin;
    target.number = tool->forecaster.device->arch;
    return ptxas_run(&tool->ptxas, ptx, target, cursor_over(NULL, 0), &cubin);
}

static void create_tools(struct check_run *run)
{
    AUTO(settings) settings;
    settings_init(&settings);
    run->tools = or_exit(calloc(run->check.device_count, sizeof *run->tools));
    EACH_ITEM(struct forecast_tool, tool, run->tools, run->check.device_count) {
        const struct device *device = &run->check.devices[tool - run->tools];
        /* Any release will do, since it only checks PTX and nothing that it makes is loaded. */
        ptxas_find(device->arch, 0, &tool->ptxas);
        tool->forecaster = (struct forecaster){device,
                                               {.check = run_ptxas, .context = tool},
                                               tool->ptxas.version,
                                               settings.jit_allowances,
                                               run->ptx_only};
    }
}

static void discard(void *context, void *result)
{
    const struct check_run *run = context;
    struct file_summary *summary = result;
    for (size_t i = 0; summary->forecasts && i < run->check.device_count; i++)
        forecast_deinit(&summary->forecasts[i]);
    free(summary->forecasts);
    file_summary_destroy(summary);
}

static void add_forecasts(const struct check_run *run, const struct source *bytes,
                          struct file_summary *summary)
{
    struct forecast *forecasts = or_exit(calloc(run->check.device_count, sizeof *forecasts));
    for (size_t i = 0; i < run->check.device_count; i++) {
        if (run->ptx_only || verdict_fails(verdict_of(&summary->code, &run->check.devices[i]).kind))
            forecast_init(bytes, &run->tools[i].forecaster, &forecasts[i]);
    }
    summary->forecasts = forecasts;
}

/* This runs on several threads at once. */
static void examine(void *context, struct input_file *file, const struct source *bytes)
{
    const struct check_run *run = context;
    const struct check *check = &run->check;
    struct summary_options options = run->options;
    struct file_summary *summary = file_summary_create(file, bytes, &options);
    bool has_code = false;
    EACH_ITEM(const struct device, device, check->devices, check->device_count) {
        enum verdict_kind kind = verdict_of(&summary->code, device).kind;
        has_code |= kind != VERDICT_NO_CODE;
        options.code.symbols |= kind == VERDICT_PARTIAL ? KERNELS_OF_PARTIAL : 0;
    }
    /* Few files are partial, so only those are read again for the names of their kernels. */
    if (options.code.symbols) {
        file_summary_destroy(summary);
        summary = file_summary_create(file, bytes, &options);
    }
    if (file->error ||
        !(has_code || summary->listing.images.count ||
          machine_faults_need_file(file, &summary->facts, check->devices, check->device_count))) {
        file_summary_destroy(summary);
        return;
    }
    if (has_code && run->tools)
        add_forecasts(run, bytes, summary);
    file->result = summary;
}

static void read_files(struct check_run *run)
{
    if (run->forecast)
        create_tools(run);
    size_t count = run->check.device_count;
    struct device *devices = or_exit(calloc(count + 1, sizeof *devices));
    memcpy(devices, run->check.devices, count * sizeof *devices);
    if (run->check.gates.on[GATE_PTX])
        devices[count++] = FUTURE_GPU;
    struct summary_request request = {devices, count, run->check.quick ? 0 : SIZE_MAX,
                                      .scope = SCAN_ALL};
    run->options =
        run->check.gates.baseline ? release_summaries : (struct summary_options){.code = request};
    input_scan_init(run->inputs, &run->visitor, &run->scan);
    free(devices);
}

/* A folder inside an environment is not one, because the rest of it has not been read. */
static bool is_in_environment(const struct check *check, const struct input_file *file)
{
    const char *input = file->input_name;
    if (file->input_kind != INPUT_IS_PATH)
        return !check->is_partial_install;
    return file->origin == INPUT_IN_FOLDER &&
           (string_matches_any("*-packages *-packages/", input) ||
            path_exists(input, "pyvenv.cfg") || path_exists(input, "conda-meta"));
}

static bool has_compiler(const struct input_file *files, const struct input_file *user)
{
    while (files && !compiler_serves(files, user))
        files = files->next;
    return files != NULL;
}

/* A package without a compiler of its own calls this machine's, which so joins its environment. */
static void add_compilers(struct check_run *run)
{
    const struct input_file *last = NULL;
    for (struct input_file *user = run->scan.files; user; user = user->next) {
        const struct compiler_use *use = compiler_use_of(user->package);
        if (!use || user->input_kind == INPUT_IS_IMAGE || !is_in_environment(&run->check, user) ||
            has_compiler(run->scan.files, user))
            continue;
        if (last && last->input == user->input && package_is(last->package, user->package->name))
            continue;
        last = user;
        struct input_file *file = toolkit_compiler(use, package_cuda_of_name(user->package->name),
                                                   run->check.devices->index >= 0);
        if (!file)
            continue;
        file->argument = user->argument;
        file->input = user->input;
        file->input_kind = user->input_kind;
        file->input_name = or_exit(strdup(user->input_name));
        DL_APPEND_ELEM(run->scan.files, user, file);
    }
}

static bool note_step(void *step, const struct library *library)
{
    *(int *)step = library->step;
    return false;
}

/* A GPU that was only named is in another machine, whose system folders are not known. */
static enum library_place find_library(const char *name, const struct check_row *user)
{
    int step = -1;
    const char *path = user->file->origin <= INPUT_IN_FOLDER ? user->file->path : NULL;
    library_each(name, (const char *[]){path, NULL}, note_step, &step);
    if (step < 0 || (step >= SEARCH_CACHE && user->device->index < 0))
        return LIBRARY_ABSENT;
    return step == SEARCH_ELSEWHERE ? LIBRARY_OFF_PATH : LIBRARY_FOUND;
}

static bool is_toolkit_library(const char *name)
{
    return cuda_library_is_essential(name) && !cuda_library_is_driver(name);
}

static void add_evidence(struct check_run *run, struct check_row *row, bool is_on_disk)
{
    const struct input_file *file = row->file;
    row->in_environment = is_in_environment(&run->check, file);
    row->diagnosis.site =
        is_on_disk ? sites_find(&run->sites, file->path, file->package) : run->site;
    /* The shim cannot report this, because the loader gives up before the program starts. */
    if (file->result && file->origin == INPUT_NAMED && file->argument < run->started_count) {
        AUTO_FREE char *missing = program_missing_library(file->path, is_toolkit_library);
        if (missing)
            words_add(&row->missing, "%s", missing);
    }
}

static void add_details(struct check_row *row)
{
    struct diagnosis *d = &row->diagnosis;
    struct row_details *details = row->details = NEW_OR_EXIT(struct row_details);
    /* The scan has looked for the package, and each new search would read every record. */
    file_context_read(d->file, false, &details->context);
    diagnosis_add_context(d, &details->context);
    if (d->missing && !d->gpus_are_named) {
        library_versions_init(d->missing, (const char *[]){d->file, NULL}, &details->on_disk);
        d->on_disk = &details->on_disk;
    }
    if (row->file->origin == INPUT_NAMED && diagnosis_may_have_sibling(d))
        d->sibling = details->sibling = sibling_find(d->file, row->device, host_fits);
}

void check_files(struct check_run *run)
{
    struct check *check = &run->check;
    run->visitor = (struct file_visitor){examine, discard, run->advance, run};
    run->scan.visitor = &run->visitor;
    /* Only the paths of files that are read now are this machine's. */
    bool are_at_hand = !run->scan.files;
    if (are_at_hand)
        read_files(run);
    add_compilers(run);
    check->find_library = find_library;
    check_add_rows(check, run->scan.files);
    EACH_ITEM(struct check_row, row, check->rows, check->row_count)
        add_evidence(run, row, are_at_hand && row->file->origin <= INPUT_IN_FOLDER);
    check_conclude(check);
    EACH_ITEM(struct check_row, row, check->rows, check->row_count) {
        if (are_at_hand && row->file->origin <= INPUT_IN_FOLDER && row->diagnosis.cause)
            add_details(row);
    }
}

void check_run_deinit(struct check_run *run)
{
    EACH_ITEM(struct check_row, row, run->check.rows, run->check.row_count) {
        if (row->details) {
            library_versions_deinit(&row->details->on_disk);
            free(row->details->sibling);
        }
        free(row->details);
    }
    check_deinit(&run->check);
    input_scan_deinit(&run->scan);
    sites_deinit(&run->sites);
    for (size_t i = 0; run->tools && i < run->check.device_count; i++)
        ptxas_deinit(&run->tools[i].ptxas);
    free(run->tools);
}
