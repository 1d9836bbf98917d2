#include "base/string.h"
#include "cli/common/alloc.h"
#include "cli/fix/fix.h"
#include "cli/fix/rules/gallop.h"
#include "cli/fix/rules/package_facts.h"
#include "policy/tables/cuda_libraries.h"
#include "policy/tables/frameworks.h"
#include "policy/tables/variants.h"

enum {
    /* A fix may bring a package that fails, whose own fix may do so too, and so on this far. */
    DEPTH_LIMIT = 2,
    /* A search ends after so many releases that fit and still are no fix. */
    OBSTACLE_LIMIT = 3,
    /* A side is given up after so many releases that cannot be resolved. */
    CONFLICT_LIMIT = 5,
    /* Releases that the gallop passed over are tried until so many have been in all. */
    SWEEP_LIMIT = 10,
    TORCH_INDEX_LIMIT = 4,
};

/* The search for another release of one package. */
struct search {
    struct fix_answer *answer;
    struct fault *fault;           /* It holds the package, and takes what is found. */
    const struct resolution *from; /* which the changes are added to */
    const struct search *outer;    /* the search whose candidate brought the package, or NULL */
    /* If this package fails and has no fix, a release is sought that does without it. */
    const struct package_file *unwanted;
    struct words tried;
    size_t obstacles;
};

enum attempt {
    ATTEMPT_SOLVES,
    ATTEMPT_FAILS,        /* The release itself does not fit. */
    ATTEMPT_GOES_TOO_FAR, /* Nor are those beyond it likely to. */
    ATTEMPT_BLOCKED,      /* It cannot be installed, or not with packages that fit. */
};

/* The releases on one side of the present one, nearest first. */
struct release_row {
    const struct package_file **releases;
    struct gallop gallop;
    size_t blocked;
    bool is_done;
};

static void seek(struct search *search);

#define own_text(answer, ...) \
    ((const char *)project_own(&(answer)->project, string_printf(__VA_ARGS__)))

static const struct solution *verified_solution(const struct fault *fault)
{
    return fault->solution_count && fault->solutions->is_judged ? fault->solutions : NULL;
}

static bool is_over(const struct search *search)
{
    bool wants_more = search->answer->request->alternatives && !search->outer;
    return search->answer->stop || search->obstacles >= OBSTACLE_LIMIT ||
           (verified_solution(search->fault) && !wants_more);
}

static bool succeeds(struct fix_answer *answer, enum reply reply)
{
    if (reply == REPLY_OVER_BUDGET)
        answer->stop = project_reason(&answer->project, reply);
    else if (reply == REPLY_REFUSED)
        answer->project.trouble = answer->project.message;
    return reply == REPLY_OK;
}

static void add_solution(struct fault *fault, struct solution solution)
{
    bool is_best = solution.is_judged && !verified_solution(fault);
    APPEND_OR_EXIT(fault->solutions, fault->solution_count, solution);
    if (is_best) {
        fault->solutions[fault->solution_count - 1] = fault->solutions[0];
        fault->solutions[0] = solution;
    }
}

/* A release without device code does not replace one that has some. */
static void demand_code_of_old(struct fix_answer *answer, const struct package_file *package,
                               struct package_fit *fit)
{
    const struct package_file *old = counterpart_of(package, answer->resolution->packages);
    struct package_fit before = {0};
    if (!old || fit->kind != PACKAGE_HAS_NO_CODE || package_is_part_of_cuda(package->name))
        return;
    if (summary_store_has(&answer->store, old) && !old->is_source)
        judge_package(answer, old, &before, NULL);
    if (before.units || (strstr(old->build, "cuda") && !strstr(package->build, "cuda")))
        package_fit_demand_code(fit, answer->request->devices.devices);
}

static const char *clash_in(struct fix_answer *answer, struct package_files packages)
{
    EACH_PACKAGE(it, packages) {
        if (!package_is_new(it, answer->resolution->packages))
            continue;
        EACH_PACKAGE(other, packages) {
            if (packages_share_files(it->name, other->name))
                return own_text(answer, "%s would overwrite %s, which another package requires",
                                it->name, other->name);
        }
    }
    return NULL;
}

/* Seeks a fix for a package that a candidate brings. Returns false if there is none. */
static bool seek_inside(const struct search *outer, const struct package_file *package,
                        struct package_fit fit, struct solution *solution)
{
    size_t depth = 0;
    for (const struct search *it = outer; it; it = it->outer) {
        if (++depth > DEPTH_LIMIT || strcmp(it->fault->name, package->name) == 0)
            return false;
    }
    struct fault fault = {package->name, package->version, package, .fit = fit};
    if (package->origin == ORIGIN_INDEX && cause_depends_on_release(fit.cause))
        seek(&(struct search){outer->answer, &fault, solution->resolution, .outer = outer});
    if (fault.solution_count) {
        solution->resolution = fault.solutions->resolution;
        solution->is_judged = fault.solutions->is_judged;
    }
    free(fault.candidates);
    free(fault.solutions);
    return fault.solution_count;
}

/* Whether a run-time compiler is a fault shows only beside the package that uses it. */
static const struct package_file *
unfit_compiler_in(struct fix_answer *answer, struct package_files packages, struct package_fit *ret)
{
    AUTO(package_check) whole;
    judge_packages(answer, packages, false, &whole);
    EACH_ITEM(const struct check_row, row, whole.run.check.rows, whole.run.check.row_count) {
        const struct package_file *owner = package_file_owning(packages, row->file);
        if (!row->diagnosis.compiler || check_row_level(row) != LEVEL_FAILURE || !owner ||
            !package_is_new(owner, answer->resolution->packages))
            continue;
        *ret = (struct package_fit){0};
        package_fit_add(ret, row, false);
        return owner;
    }
    return NULL;
}

/* Judges all that the solution moves, up to the first that fails. Returns an obstacle, or NULL. */
static const char *complete(const struct search *search, struct solution *solution)
{
    struct fix_answer *answer = search->answer;
    struct package_files packages = solution->resolution->packages;
    AUTO_FREE const struct package_file **order = packages_in_order(answer, packages);
    solution->is_judged = strcmp(solution->resolution->doubt, answer->resolution->doubt) == 0 ||
                          !*solution->resolution->doubt;
    const struct package_file *failing = NULL;
    struct package_fit fit;
    for (size_t i = 0; !failing && i < packages.count; i++) {
        if (!package_is_new(order[i], answer->resolution->packages))
            continue;
        if (words_have(&answer->project.unknown, order[i]->name))
            return own_text(answer, "fits, but may need another %s", order[i]->name);
        if (!judge_package(answer, order[i], &fit, NULL)) {
            solution->is_judged = false;
            return NULL;
        }
        demand_code_of_old(answer, order[i], &fit);
        solution->is_judged &= fit.kind != PACKAGE_UNKNOWN;
        failing = package_fit_fails(&fit) ? order[i] : NULL;
    }
    failing = failing ?: unfit_compiler_in(answer, packages, &fit);
    if (failing && failing == solution->release)
        solution->fit = fit;
    else if (failing && !seek_inside(search, failing, fit, solution))
        return own_text(answer, "fits, but comes with %s %s, which does not [%s]", failing->name,
                        failing->version, package_fit_name(&fit));
    return NULL;
}

static enum attempt note_conflict(const struct search *search, const char *why)
{
    if (!search->fault->conflicts++)
        search->fault->conflict = why;
    return ATTEMPT_BLOCKED;
}

/* Resolves the changes, and judges first what then has the name of `wanted`. It frees `changes`. */
static enum attempt attempt(struct search *search, json_t *changes,
                            const struct package_file *wanted)
{
    struct fix_answer *answer = search->answer;
    struct fault *fault = search->fault;
    const json_t *first = json_array_get(changes, 0);
    command_complain("resolving %s%s", json_text_of(first, "name"), json_text_of(first, "spec"));
    struct solution solution = {0};
    enum reply reply = project_resolve(&answer->project, search->from, !search->outer, changes,
                                       &solution.resolution);
    if (reply == REPLY_NO_MATCH)
        return note_conflict(search, answer->project.message);
    if (!succeeds(answer, reply))
        return ATTEMPT_BLOCKED;
    const struct package_file *release =
        package_files_find(solution.resolution->packages, wanted->name, fault->package->is_conda);
    const char *clash = clash_in(answer, solution.resolution->packages);
    if (clash || (release && !package_is_new(release, search->from->packages)))
        return note_conflict(search, clash ?: "the installer's settings keep the present release");
    if (search->unwanted && !package_is_new(search->unwanted, solution.resolution->packages))
        return ATTEMPT_FAILS;
    struct candidate candidate = {.package = release};
    if (release && !judge_package(answer, release, &candidate.fit, &candidate.downloaded))
        return ATTEMPT_BLOCKED;
    solution.release = release;
    solution.fit = candidate.fit;
    /* A run-time compiler has no device code, and is judged all the same. */
    bool lost_code = release && solution.fit.kind == PACKAGE_HAS_NO_CODE &&
                     (fault->fit.units || fault->fit.lacks_cuda);
    if (!lost_code && !package_fit_fails(&solution.fit))
        candidate.obstacle = complete(search, &solution);
    candidate.fit = solution.fit;
    if (release)
        APPEND_OR_EXIT(fault->candidates, fault->candidate_count, candidate);
    if (lost_code || package_fit_fails(&solution.fit))
        return package_fit_ends_side(&solution.fit, wanted->side) ? ATTEMPT_GOES_TOO_FAR
                                                                  : ATTEMPT_FAILS;
    solution.release = release ? counterpart_of(release, solution.resolution->packages) : NULL;
    if (!candidate.obstacle)
        add_solution(fault, solution);
    search->obstacles += candidate.obstacle || !solution.is_judged;
    return candidate.obstacle || !solution.is_judged ? ATTEMPT_BLOCKED : ATTEMPT_SOLVES;
}

static void add_change(json_t *changes, const struct package_file *release, const char *index,
                       const char *old_name)
{
    const char *replaces = strcmp(old_name, release->name) != 0 ? old_name : "";
    json_array_append_new(changes, json_pack("{ss ss+ ss ss si}", "name", release->name, "spec",
                                             "==", release->version, "index", index, "replaces",
                                             replaces, "direction", release->side));
}

static struct package_files list(const struct search *search, const char *name, const char *version,
                                 const char *index)
{
    struct package_files offered;
    command_complain("listing the releases of %s%s", name, *index ? " in PyTorch's index" : "");
    succeeds(search->answer,
             project_releases(&search->answer->project, name, version, index, &offered));
    return offered;
}

/* Some packages have to move together, although their requirements would not make them. */
static void add_companions(const struct search *search, json_t *changes,
                           const struct package_file *release, const char *index)
{
    const struct package_file *old = search->fault->package;
    EACH_PACKAGE(it, search->from->packages) {
        if (it->origin != ORIGIN_INDEX || it->is_conda)
            continue;
        struct package_file variant = *release;
        variant.name = other_name_of(it->name, search->answer->project.devices);
        bool is_related =
            names_have(it->requires, old->name) || names_have(old->requires, it->name);
        if (strcmp(old->name, release->name) != 0 && variant_of(it->name) && variant.name &&
            is_related)
            add_change(changes, &variant, "", it->name);
        if (strcmp(release->name, "torch") != 0 || !string_matches_any(TORCH_COMPANIONS, it->name))
            continue;
        const struct package_file *companion =
            torch_companion_for(release, list(search, it->name, it->version, index));
        if (companion && strcmp(companion->version, it->version) != 0)
            add_change(changes, companion, index, it->name);
    }
}

static const char *key_of(const struct search *search, const struct package_file *release)
{
    return own_text(search->answer, "%s %s %s", release->name, release->version, release->build);
}

static bool was_tried(const struct search *search, const struct package_file *release)
{
    return words_have(&search->tried, key_of(search, release));
}

static enum attempt try_release(struct search *search, const struct package_file *release,
                                const char *index)
{
    words_add(&search->tried, "%s", key_of(search, release));
    json_t *changes = or_exit(json_array());
    add_change(changes, release, index, search->fault->name);
    add_companions(search, changes, release, index);
    return attempt(search, changes, release);
}

static void try_once(struct search *search, const struct package_file *release, const char *index)
{
    if (!is_over(search) && !was_tried(search, release))
        try_release(search, release, index);
}

/* The GPUs of a wheel seldom change within a series, so a gallop takes only its last release. */
static struct release_row row_of(struct search *search, struct package_files offered, int side,
                                 bool by_series)
{
    struct project *project = &search->answer->project;
    struct release_row row = {0};
    row.releases = project_own(project, calloc(offered.count + 1, sizeof(void *)));
    for (size_t i = 0; i < offered.count; i++) {
        const struct package_file *it = &offered.items[side > 0 ? i : offered.count - 1 - i];
        const struct package_file *next = it + 1 < offered.items + offered.count ? it + 1 : NULL;
        if (it->side != side)
            continue;
        bool is_out = torch_is_ruled_out(project, it);
        search->fault->offered += by_series;
        search->fault->ruled_out += by_series && is_out;
        bool ends_series = !next || next->side != side ||
                           version_of_string(next->version) != version_of_string(it->version);
        if (!is_out && (ends_series || !by_series))
            row.releases[row.gallop.count++] = it;
    }
    return row;
}

/* Tries the row's next release. Returns false if there is none. */
static bool step(struct search *search, struct release_row *row)
{
    size_t next = gallop_next(&row->gallop);
    if (!next || row->is_done || is_over(search))
        return false;
    const struct package_file **release = &row->releases[next - 1];
    enum attempt result = try_release(search, *release, "");
    if (result == ATTEMPT_BLOCKED) {
        memmove(release, release + 1, (row->gallop.count - next) * sizeof(void *));
        gallop_drop(&row->gallop, next);
        row->blocked++;
    } else {
        gallop_note(&row->gallop, next, result == ATTEMPT_GOES_TOO_FAR);
    }
    row->is_done = result == ATTEMPT_SOLVES || row->blocked == CONFLICT_LIMIT;
    return true;
}

/* The cause says which side comes first. If it points to neither, they take turns. */
static void gallop_both_ways(struct search *search, struct package_files offered)
{
    const struct package_fit *fit = &search->fault->fit;
    int side = package_fit_ends_side(fit, 1) ? -1 : 1;
    struct release_row first = row_of(search, offered, side, true);
    struct release_row second = row_of(search, offered, -side, true);
    while (package_fit_ends_side(fit, -side) && step(search, &first))
        ;
    for (bool goes_on = true; goes_on;) {
        goes_on = step(search, &first);
        goes_on |= step(search, &second);
    }
}

/* Fit is not monotonic, so the nearest of the releases that were passed over get a turn. */
static void sweep(struct search *search, struct package_files offered)
{
    struct release_row rows[] = {row_of(search, offered, 1, false),
                                 row_of(search, offered, -1, false)};
    for (size_t i = 0; i / 2 < SWEEP_LIMIT && !search->fault->solution_count; i++) {
        const struct release_row *row = &rows[i % 2];
        if (i / 2 < row->gallop.count && search->tried.count <= SWEEP_LIMIT)
            try_once(search, row->releases[i / 2], "");
    }
}

/* Another build or variant of the same release changes least of all. */
static void try_builds(struct search *search, struct package_files offered)
{
    for (size_t i = offered.count; i--;) {
        const struct package_file *it = &offered.items[i];
        if (it->side || was_tried(search, it) || string_ends(it->version, "+cpu") ||
            torch_is_ruled_out(&search->answer->project, it))
            continue;
        search->fault->offered++;
        try_once(search, it, "");
    }
}

/* Not every release is in every index, so the nearest of those that it lists is taken. */
static const struct package_file *nearest_torch(const struct search *search,
                                                struct package_files offered)
{
    const struct device_list *list = &search->answer->request->devices;
    const struct package_file *best = NULL;
    EACH_PACKAGE(it, offered) {
        struct package package = torch_package_of(&search->answer->project, it, 0);
        bool suits =
            !best || best->side < 0 ||
            (best->side && version_of_string(best->version) == version_of_string(it->version));
        for (size_t i = 0; i < list->count; i++)
            suits &= wheel_covers(&package, &list->devices[i]);
        best = suits ? it : best;
    }
    return best;
}

static void try_torch_indexes(struct search *search)
{
    struct project *project = &search->answer->project;
    const struct device_list *devices = &search->answer->request->devices;
    const struct fault *fault = search->fault;
    struct package own = torch_package_of(project, fault->package, fault->fit.cuda);
    struct wheel wheels[TORCH_INDEX_LIMIT];
    unsigned driver = project->driver;
    size_t count =
        wheels_choose(&own, devices->devices, devices->count, driver, wheels, TORCH_INDEX_LIMIT);
    /* An index that cannot be reached is not asked again. */
    const char *trouble = project->trouble;
    for (size_t i = 0; i < count && !is_over(search) && project->trouble == trouble; i++) {
        if (driver && VERSION_MAJOR(wheels[i].cuda) > VERSION_MAJOR(driver))
            continue;
        unsigned tag = VERSION_MAJOR(wheels[i].cuda) * 10 + VERSION_MINOR(wheels[i].cuda);
        const char *index = own_text(search->answer, "%s/cu%u", project->torch_index, tag);
        const struct package_file *best =
            nearest_torch(search, list(search, fault->name, fault->version, index));
        search->fault->offered += best != NULL;
        if (best)
            try_once(search, best, index);
    }
}

/* One change of the project's own kind, such as conda's pin of CUDA, may mend many packages. */
static void try_proposals(struct search *search)
{
    struct fix_answer *answer = search->answer;
    struct cuda_range range = cuda_range_for(&answer->project);
    json_t *failing = json_of_words(&search->fault->also);
    json_array_append_new(failing, json_string(search->fault->name));
    const json_t *proposals;
    succeeds(answer,
             project_ask(&answer->project, &proposals, "proposals", "{so ss ss}", "failing",
                         failing, "lowest", range.lowest ? version_label(range.lowest).text : "",
                         "highest", range.highest ? version_label(range.highest).text : ""));
    for (size_t i = 0; i < json_array_size(proposals) && !is_over(search); i++) {
        search->fault->offered++;
        attempt(search, json_incref(json_array_get(proposals, i)), search->fault->package);
    }
    search->obstacles = 0;
}

static void seek(struct search *search)
{
    const struct device_list *devices = &search->answer->request->devices;
    const struct package_file *package = search->fault->package;
    words_add(&search->tried, "%s", key_of(search, package));
    if (!search->outer && !search->unwanted)
        try_proposals(search);
    if (!package->is_conda)
        try_torch_indexes(search);
    const struct variant *variant = variant_of(package->name);
    bool may_stay = !variant || variant_may_fit(variant, devices->devices, devices->count);
    const char *names[] = {may_stay || package->is_conda ? package->name : NULL,
                           package->is_conda ? NULL : other_name_of(package->name, devices)};
    struct package_files offered[2] = {{0}};
    for (size_t i = 0; i < 2 && !is_over(search); i++) {
        offered[i] = names[i] ? list(search, names[i], package->version, "") : offered[i];
        try_builds(search, offered[i]);
    }
    if (variant && variant->keeps_release)
        offered[1].count = 0;
    for (size_t i = 0; i < 2; i++)
        gallop_both_ways(search, offered[i]);
    for (size_t i = 0; i < 2; i++)
        sweep(search, offered[i]);
    words_deinit(&search->tried);
}

static int oldest_first(const void *left, const void *right)
{
    const struct package_file *a = ((const struct candidate *)left)->package;
    const struct package_file *b = ((const struct candidate *)right)->package;
    return strcmp(a->name, b->name) ?: strverscmp(a->version, b->version);
}

/* Another release of the package that brings a failing one may not need it. */
static void seek_without(struct fix_answer *answer, struct fault *fault)
{
    EACH_PACKAGE(it, answer->resolution->packages) {
        struct fault user = {it->name, it->version, .package = it};
        if (it->origin != ORIGIN_INDEX || !it->direct || package_is_part_of_cuda(it->name) ||
            !names_have(it->brings, fault->name) || !judge_package(answer, it, &user.fit, NULL))
            continue;
        user.fit = (struct package_fit){fault->fit.kind, fault->fit.cause, .units = user.fit.units};
        seek(&(struct search){answer, &user, answer->resolution, .unwanted = fault->package});
        free(user.candidates);
        fault->solutions = user.solutions;
        fault->solution_count = user.solution_count;
        return;
    }
}

void fix_seek(struct fix_answer *answer, struct fault *fault)
{
    answer->project.trouble = NULL;
    seek(&(struct search){answer, fault, .from = answer->resolution});
    if (!fault->solution_count && !fault->package->direct && !answer->project.trouble)
        seek_without(answer, fault);
    SORT(fault->candidates, fault->candidate_count, oldest_first);
    fault->trouble = answer->stop ?: answer->project.trouble;
}

const struct resolution *fix_seek_libraries(struct fix_answer *answer,
                                            const struct package_file *package,
                                            const struct check_row *row)
{
    const char *extras = package->is_conda ? NULL : cuda_extras_of(package);
    if (!extras || package->origin != ORIGIN_INDEX)
        return NULL;
    json_t *changes = or_exit(json_array());
    add_change(changes, package, "", package->name);
    json_object_set_new(json_array_get(changes, 0), "extras", json_pack("[s]", extras));
    /* An extra takes the newest release of each library, which may have dropped the GPU. */
    EACH_ITEM(char *const, name, row->missing.items, row->missing.count) {
        AUTO(text) wanted = {0};
        cuda_library_requirement(&wanted, *name, row->machine_fault.runtime, row->device->arch,
                                 false);
        const char *limit = strstr(text_string(&wanted), ">=");
        if (limit && json_array_size(changes) == 1)
            json_array_append_new(changes,
                                  json_pack("{ss% ss}", "name", wanted.bytes,
                                            (size_t)(limit - wanted.bytes), "spec", limit));
    }
    struct search search = {answer, .fault = &(struct fault){.name = package->name}};
    struct solution solution = {0};
    enum reply reply =
        project_resolve(&answer->project, answer->resolution, false, changes, &solution.resolution);
    bool is_found = succeeds(answer, reply) && !clash_in(answer, solution.resolution->packages) &&
                    !complete(&search, &solution);
    return is_found ? solution.resolution : NULL;
}
