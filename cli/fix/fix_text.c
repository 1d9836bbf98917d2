#include "base/array.h"
#include "base/string.h"
#include "cli/common/level.h"
#include "cli/fix/fix.h"
#include "report/image_text.h"
#include "report/installation_text.h"
#include "report/rows.h"

enum {
    NAMES_SHOWN = 6,
    OBSTACLES_SHOWN = 3,
};

static void add_name_row(struct text *out, const char *label, const struct words *names)
{
    if (!names->count)
        return;
    begin_row(out, label);
    for (size_t i = 0; i < names->count && i < NAMES_SHOWN; i++)
        text_printf_safe(out, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > NAMES_SHOWN)
        text_printf(out, " and %zu more", names->count - NAMES_SHOWN);
    text_add(out, "\n");
}

static void add_release(struct text *out, const struct package_file *release, bool with_name)
{
    text_printf_safe(out, "%s%s%s%s%s", with_name ? release->name : "", with_name ? " " : "",
                     release->version, *release->build ? " " : "", release->build);
}

/* Releases with the same result share a row. */
static void add_examined(struct text *out, const struct fault *fault)
{
    AUTO(words) results = {0};
    EACH_ITEM(const struct candidate, it, fault->candidates, fault->candidate_count)
        words_add(&results, "%s", package_fit_name(&it->fit));
    for (size_t row = 0; row < results.count; row++) {
        add_row_printf(out, row ? "" : "examined", "%s:", results.items[row]);
        EACH_ITEM(const struct candidate, it, fault->candidates, fault->candidate_count) {
            if (strcmp(package_fit_name(&it->fit), results.items[row]) != 0)
                continue;
            text_add(out, " ");
            add_release(out, it->package, strcmp(it->package->name, fault->name) != 0);
        }
        text_add(out, "\n");
    }
    if (fault->ruled_out)
        add_row_printf(out, "skipped", "%zu releases that kimg's tables rule out\n",
                       fault->ruled_out);
}

void describe_obstacle(struct text *out, const struct candidate *candidate)
{
    if (candidate->obstacle) {
        text_add_safe(out, candidate->obstacle);
    } else if (candidate->fit.kind == PACKAGE_NEEDS_DRIVER) {
        text_add(out, "has code for the GPU, but needs ");
        describe_driver_for(out, candidate->fit.driver);
    }
}

static void add_obstacles(struct text *out, const struct fault *fault)
{
    for (size_t i = 0, shown = 0; i < fault->candidate_count && shown < OBSTACLES_SHOWN; i++) {
        const struct candidate *it = &fault->candidates[i];
        AUTO(text) why = {0};
        describe_obstacle(&why, it);
        /* If the driver is the fault, the releases that share it are no news. */
        if (!why.length || (fault->fit.kind == PACKAGE_NEEDS_DRIVER && !it->obstacle))
            continue;
        begin_row(out, shown++ ? "" : "note");
        add_release(out, it->package, strcmp(it->package->name, fault->name) != 0);
        text_printf(out, " %s\n", text_string(&why));
    }
}

static void add_solution(struct text *out, const struct fix_answer *answer,
                         const struct fault *fault, const struct solution *solution)
{
    bool is_fix = solution == fault->solutions;
    begin_row(out, is_fix ? "fix" : "or");
    if (!is_fix && !json_flag_of(solution->plan, "edits"))
        describe_plan_steps(out, &answer->project, solution->plan);
    else if (solution->release)
        add_release(out, solution->release, true);
    else
        text_add(out, "it is no longer needed");
    text_add(out, is_fix || solution->is_judged ? "\n" : "  # not verified\n");
    for (size_t i = 0; i < solution->notes.count; i++)
        add_row_printf(out, "", "%s\n", solution->notes.items[i]);
    if (is_fix)
        add_name_row(out, "with", &solution->brings);
}

static void add_no_solution(struct text *out, const struct fix_answer *answer,
                            const struct fault *fault)
{
    enum package_origin origin = fault->package ? fault->package->origin : ORIGIN_INDEX;
    add_examined(out, fault);
    add_obstacles(out, fault);
    if (origin == ORIGIN_FOREIGN)
        add_row_printf(out, "no fix",
                       "%s lacks it; add it there, or give another file with -r, or --python\n",
                       answer->project.path);
    else if (origin == ORIGIN_LOCAL)
        add_row(out, "no fix", "it did not come from an index, so no other release is sought");
    else if (!fault->remedy && !fault->trouble && !fault->offered)
        add_row(out, "no fix",
                "the index has no other wheel of it for this Python and its constraints");
    else if (!fault->remedy && !fault->trouble)
        add_row_printf(out, "no fix", "among the %zu examined of %zu other releases\n",
                       fault->candidate_count, fault->offered);
    if (fault->conflicts)
        add_row_printf(out, "conflict", "%zu cannot be installed here: %s\n", fault->conflicts,
                       fault->conflict);
    if (fault->trouble)
        add_row_printf(out, fault->trouble == answer->stop ? "stopped" : "trouble", "%s\n",
                       fault->trouble);
    if (fault->source_build)
        add_row(out, "build", fault->source_build);
    else if (fault->remedy && origin != ORIGIN_FOREIGN)
        text_add(out, fault->remedy);
}

static void add_fault(struct text *out, const struct fix_answer *answer, const struct fault *fault)
{
    text_printf_safe(out, "%s%s%s does not run on ", fault->name, *fault->version ? " " : "",
                     fault->version);
    describe_device(out, fault->fit.device);
    text_printf(out, " [%s]\n", cause_name(fault->fit.cause));
    add_name_row(out, "also", &fault->also);
    EACH_ITEM(const struct solution, it, fault->solutions, fault->solution_count)
        add_solution(out, answer, fault, it);
    if (!fault->solution_count)
        add_no_solution(out, answer, fault);
    else if (fault->trouble && fault->trouble != answer->stop)
        add_row_printf(out, "trouble", "%s\n", fault->trouble);
    text_add(out, "\n");
}

static void add_devices(struct text *out, const struct device_list *list)
{
    AUTO(words) devices = {0};
    EACH_ITEM(const struct device, it, list->devices, list->count) {
        AUTO(text) device = {0};
        describe_device(&device, it);
        words_add(&devices, "%s%s%s", text_string(&device),
                  it->driver ? " with a driver for CUDA " : "",
                  it->driver ? version_label(it->driver).text : "");
    }
    for (size_t i = 0; i < devices.count; i++)
        text_printf(out, "%s%s", i ? ", " : "", devices.items[i]);
}

static void add_doubts(struct text *out, const char *lead, const struct words *doubts)
{
    text_add(out, lead);
    for (size_t i = 0; i < doubts->count && i < NAMES_SHOWN; i++)
        text_printf_safe(out, "%s%s", i ? "; " : "", doubts->items[i]);
    text_add(out, doubts->count > NAMES_SHOWN ? "; and more.\n" : ".\n");
}

static void add_lines(struct text *out, const char *lead, const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++)
        text_printf_safe(out, "%s%s\n", lead, json_text_at(lines, i));
}

static void add_no_fault(struct text *out, const struct fix_answer *answer)
{
    const char *path = answer->project.path;
    if (answer->doubts.count) {
        add_doubts(out, "Cannot tell: ", &answer->doubts);
    } else if (!answer->found_code) {
        text_printf_safe(
            out, "Cannot tell: no CUDA device code was found%s%s.%s\n", *path ? " in " : "", path,
            *answer->project.prefix && !*path ? " Is this the right environment?" : "");
    } else {
        text_printf_safe(out, "Nothing needs a fix: the files%s%s fit ", *path ? " of " : "", path);
        add_devices(out, &answer->request->devices);
        text_add(out,
                 answer->has_warnings ? ", apart from some of which kimg check warns.\n" : ".\n");
    }
}

static void add_plan(struct text *out, const struct fix_answer *answer)
{
    const json_t *plan = answer->plan, *diff = json_object_get(plan, "diff");
    bool has_commands = json_array_size(json_object_get(plan, "commands"));
    if (json_array_size(diff)) {
        text_add(out, "This changes your project's own requirements:\n");
        add_lines(out, "", diff);
        text_add(out, "\n");
    }
    add_lines(out, "Note: ", json_object_get(plan, "notes"));
    if (answer->verified) {
        text_add(out, "Verified: the files that this installs fit ");
        add_devices(out, &answer->request->devices);
        text_add(out, ". Nothing was run.\n");
    } else {
        add_doubts(out, "Not verified: ", &answer->doubts);
    }
    for (size_t i = 0; i < answer->rebuilds.count; i++)
        text_printf(out, "Rebuild afterwards: %s\n", answer->rebuilds.items[i]);
    if (!answer->project.driver)
        text_add(out, DRIVER_NOT_CONSIDERED);
    if (json_flag_of(plan, "edits") && !answer->request->apply && has_commands) {
        text_add(out, "The command below makes the edit, and then runs: ");
        describe_plan_steps(out, &answer->project, plan);
        text_add(out, "\n");
    }
    describe_plan_command(out, answer);
    text_add(out, has_commands || !answer->request->apply ? "\n" : "");
}

void fix_text(struct text *out, const struct fix_answer *answer)
{
    EACH_ITEM(const struct fault, fault, answer->faults, answer->fault_count)
        add_fault(out, answer, fault);
    add_lines(out, "Note: ", answer->resolution->notes);
    for (size_t i = 0; i < answer->notes.count; i++)
        text_printf_safe(out, "Note: %s\n", answer->notes.items[i]);
    EACH_ITEM(const struct fault, fault, answer->faults, answer->fault_count) {
        if (!fault->solution_count)
            text_printf_safe(out,
                             fault->trouble ? "The search for %s could not be finished.\n"
                                            : "No fix was found for %s.\n",
                             fault->name);
    }
    if (!answer->fault_count)
        add_no_fault(out, answer);
    if (answer->plan)
        add_plan(out, answer);
}
