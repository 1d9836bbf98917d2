#include "cli/check/rules/gate/gates.h"

#include "base/string.h"
#include "cli/check/rules/file_groups.h"
#include "cli/check/rules/gate/pairing.h"
#include "cli/check/rules/warnings.h"

#include <sys/param.h>

static struct finding finding_of_misfits(enum gate gate, enum finding_kind kind,
                                         const struct input_file *file,
                                         const struct file_verdict *verdict)
{
    struct finding finding = {gate,
                              kind,
                              LEVEL_FAILURE,
                              .file = file,
                              .units = verdict->misfits,
                              .all_units = verdict->units,
                              .is_the_drivers = verdict->driver_misfits == verdict->misfits};
    for (size_t i = 0; i < verdict->kernel_count; i++)
        finding_add_kernel(&finding, verdict->kernels[i]);
    return finding;
}

static void judge_row(struct check *check, const struct check_row *row)
{
    const struct gates *gates = &check->gates;
    if (gates->on[GATE_STRICT] && row->verdict.kind == VERDICT_SPECIALISED)
        finding_add(check,
                    finding_of_misfits(GATE_STRICT, FINDING_MISFITS, row->file, &row->verdict),
                    row->device);
    if (gates->on[GATE_STRICT] && row->warning_reason && !check_ignores(check, row->file))
        finding_add(check,
                    (struct finding){GATE_STRICT, FINDING_WARNING, LEVEL_FAILURE, .file = row->file,
                                     .reason = row->warning_reason},
                    row->device);
    if (gates->on[GATE_CUBIN] && row->verdict.needs_jit)
        finding_add(
            check,
            (struct finding){GATE_CUBIN, FINDING_NEEDS_JIT, LEVEL_FAILURE, .file = row->file},
            row->device);
}

static bool input_has_ptx(const struct input_file *files, const struct input_file *file)
{
    for (const struct input_file *other = files; other; other = other->next) {
        if (other->input == file->input &&
            verdict_passes(verdict_of(&summary_of(other)->code, &FUTURE_GPU).kind))
            return true;
    }
    return false;
}

/* Specialised code cannot be portable, so beside code that is, it gives only a warning. */
static void judge_future(struct check *check, const struct input_file *files,
                         const struct input_file *file)
{
    const struct code_summary *code = &summary_of(file)->code;
    struct file_verdict verdict = verdict_of(code, &FUTURE_GPU);
    if (verdict.kind <= VERDICT_OK)
        return;
    verdict_name_kernels(&verdict, code, &FUTURE_GPU);
    struct finding finding = finding_of_misfits(GATE_PTX, FINDING_NO_PTX, file, &verdict);
    free((void *)verdict.kernels);
    if (verdict.kind == VERDICT_SPECIALISED ||
        (verdict.arch_specific && input_has_ptx(files, file))) {
        finding.level = LEVEL_WARNING;
    } else if (!verdict_fails(verdict.kind)) {
        finding.kind = FINDING_NOT_JUDGED;
        finding.level = LEVEL_UNKNOWN;
    }
    finding_add(check, finding, NULL);
}

static void add_no_code(struct check *check, enum gate gate, const char *name)
{
    if (check->gates.on[gate])
        finding_add(check,
                    (struct finding){gate, FINDING_NO_CODE, LEVEL_FAILURE, .input_name = name},
                    NULL);
}

/* Whether some of the files have device code, and lie in `path` or else in a wheel like it. */
static bool has_code_in(const struct input_file *files, const char *path,
                        const struct package *like)
{
    for (const struct input_file *file = files; file; file = file->next) {
        if (!file->error && !summary_of(file)->code.group_count)
            continue;
        char archive[PATH_MAX];
        string_copy(archive, sizeof archive, file->path, strcspn(file->path, "!"));
        if (like ? file->package && package_is(file->package, like->name) &&
                       packages_share_platform(archive, path)
                 : string_starts(file->path, path))
            return true;
    }
    return false;
}

/* The other wheels of a release would hide that one has no device code at all. */
static void judge_package(struct check *check, struct input_file archive,
                          const struct input_file *files)
{
    struct package package;
    archive.package = &package;
    if (!package_of_name(archive.path, &package) || has_code_in(files, archive.path, NULL) ||
        check_ignores(check, &archive))
        return;
    bool is_named = archive.origin == INPUT_NAMED;
    bool is_odd = has_code_in(files, archive.path, &package);
    if (is_odd && !is_named)
        add_no_code(check, GATE_STRICT, archive.path);
    for (enum gate gate = GATE_CUBIN; gate <= GATE_PTX && (is_odd || is_named); gate++)
        add_no_code(check, gate, archive.path);
    if (has_code_in(check->gates.old, archive.path, &package))
        add_no_code(check, GATE_BASELINE, archive.path);
}

static void judge_inputs(struct check *check, const struct input_file *files)
{
    for (const struct file_group *input = check->inputs; input; input = input->next) {
        if (!input->has_code && !check_ignores(check, input->first))
            add_no_code(check, GATE_STRICT, input->first->input_name);
    }
    for (enum gate gate = GATE_CUBIN; gate <= GATE_PTX && !check->whole->has_code; gate++)
        add_no_code(check, gate, NULL);
    for (const struct input_file *file = files; file; file = file->next) {
        if (check->gates.on[GATE_PTX] && !file->error)
            judge_future(check, files, file);
    }
}

/* Returns whether all files could be read. The others are findings if no row shows them. */
static bool find_unread_files(struct check *check, const struct input_file *files)
{
    enum gate gate = check->gates.baseline ? GATE_BASELINE : GATE_PTX;
    bool is_whole = true;
    for (const struct input_file *file = files; file; file = file->next) {
        if (file->error && check->gates.without_devices)
            finding_add(check,
                        (struct finding){gate, FINDING_NOT_JUDGED, LEVEL_UNKNOWN, .file = file},
                        NULL);
        is_whole &= !file->error || check_ignores(check, file);
    }
    return is_whole;
}

/* A gate does not pass on files that could not be read, nor on a GPU that they have no code for. */
static void choose_outcomes(struct check *check, bool is_whole)
{
    enum level *outcomes = check->gates.outcomes;
    outcomes[GATE_BASELINE] = check->gates.lacks_old_drivers ? LEVEL_WARNING : LEVEL_PASS;
    for (size_t i = 0; i < check->row_count && !check->gates.without_devices; i++) {
        const struct check_row *row = &check->rows[i];
        enum level level = check_row_level(row);
        outcomes[GATE_STRICT] = MAX(outcomes[GATE_STRICT], level);
        if (level == LEVEL_UNKNOWN ||
            (level == LEVEL_FAILURE && cause_is_arch(row->diagnosis.cause)))
            outcomes[GATE_CUBIN] = MAX(outcomes[GATE_CUBIN], level);
    }
    for (size_t i = 0; i < check->gates.finding_count; i++) {
        const struct finding *finding = &check->gates.findings[i];
        outcomes[finding->gate] = MAX(outcomes[finding->gate], finding->level);
    }
    for (enum gate gate = GATE_STRICT; gate < GATE_COUNT && !is_whole; gate++)
        outcomes[gate] = MAX(outcomes[gate], LEVEL_UNKNOWN);
}

/* As in the check itself, a file that cannot be read outranks a failure. */
static void choose_answer(struct check *check, bool is_whole)
{
    enum level worst = LEVEL_PASS;
    for (enum gate gate = GATE_STRICT; gate < GATE_COUNT; gate++)
        worst = check->gates.on[gate] ? MAX(worst, check->gates.outcomes[gate]) : worst;
    if (check->gates.without_devices)
        check->answer = CHECK_RUNS;
    bool ran = check->answer == CHECK_RUNS;
    if (!is_whole || (worst == LEVEL_UNKNOWN && ran))
        check->answer = CHECK_CANNOT_TELL;
    else if (worst == LEVEL_FAILURE)
        check->answer = CHECK_FAILS;
    check->gates.overrule = ran && check->answer != CHECK_RUNS;
}

void gates_conclude(struct check *check, const struct input_scan *scan)
{
    const struct input_file *files = scan->files;
    if (!gates_are_on(&check->gates))
        return;
    for (size_t i = 0; i < check->row_count && !check->gates.without_devices; i++)
        judge_row(check, &check->rows[i]);
    judge_inputs(check, files);
    for (const struct input_file *archive = scan->packages; archive && check->found_code;
         archive = archive->next)
        judge_package(check, *archive, files);
    if (check->gates.baseline)
        compare_releases(check, check->gates.old, files);
    bool is_whole = find_unread_files(check, files);
    choose_outcomes(check, is_whole);
    choose_answer(check, is_whole);
}
