#include "base/string.h"
#include "cli/common/alloc.h"
#include "cli/fix/fix.h"
#include "cli/fix/rules/package_facts.h"
#include "policy/tables/frameworks.h"

const struct package_file *counterpart_of(const struct package_file *package,
                                          struct package_files packages)
{
    return package_files_find(packages, package->name, package->is_conda);
}

bool package_is_new(const struct package_file *package, struct package_files packages)
{
    const struct package_file *old = counterpart_of(package, packages);
    return !old || strcmp(old->version, package->version) != 0 ||
           strcmp(old->build, package->build) != 0 || old->installed != package->installed;
}

struct ranked_package {
    size_t keys[4];
    const struct package_file *package;
};

static int by_keys(const void *left, const void *right)
{
    const struct ranked_package *a = left, *b = right;
    for (size_t i = 0; i < sizeof a->keys / sizeof *a->keys; i++) {
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? -1 : 1;
    }
    return strcmp(a->package->name, b->package->name);
}

/*
 * What the user named decides the rest, so it comes first, and CUDA's libraries, which follow their
 * owner, come last. Otherwise a package comes before those that require it. The order does not
 * depend on what is cached, so that --apply comes to the answer that was printed.
 */
static struct ranked_package rank(const struct fix_answer *answer,
                                  const struct package_file *package, struct package_files packages)
{
    const struct words *first = &answer->request->first;
    size_t place = 0;
    while (place < first->count && package_name_compare(first->items[place], package->name) != 0)
        place++;
    struct ranked_package best = {{place, package_is_part_of_cuda(package->name), !package->direct,
                                   json_array_size(package->brings)},
                                  package};
    /* torch's companions move with it, so it comes before the first of them. */
    EACH_PACKAGE(it, packages) {
        if (strcmp(package->name, "torch") != 0 || !string_matches_any(TORCH_COMPANIONS, it->name))
            continue;
        struct ranked_package companion = rank(answer, it, packages);
        if (by_keys(&companion, &best) < 0)
            memcpy(best.keys, companion.keys, sizeof best.keys);
    }
    return best;
}

const struct package_file **packages_in_order(const struct fix_answer *answer,
                                              struct package_files packages)
{
    struct ranked_package *ranked = or_exit(calloc(packages.count + 1, sizeof *ranked));
    for (size_t i = 0; i < packages.count; i++)
        ranked[i] = rank(answer, &packages.items[i], packages);
    SORT(ranked, packages.count, by_keys);
    const struct package_file **order = or_exit(calloc(packages.count + 1, sizeof(void *)));
    for (size_t i = 0; i < packages.count; i++)
        order[i] = ranked[i].package;
    free(ranked);
    return order;
}

void judge_packages(struct fix_answer *answer, struct package_files packages, bool is_partial,
                    struct package_check *ret)
{
    const struct device_list *list = &answer->request->devices;
    *ret = (struct package_check){
        .run.check = {list->devices, list->count, .is_partial_install = is_partial}};
    ret->run.check.is_dependency = packages.count == 1 && packages.items->is_required;
    check_packages(&answer->store, packages, ret);
}

bool judge_package(struct fix_answer *answer, const struct package_file *package,
                   struct package_fit *ret, bool *downloaded_ret)
{
    *ret = (struct package_fit){0};
    if (!summary_store_has(&answer->store, package)) {
        if (answer->stop)
            return false;
        enum reply reply = summary_store_load(&answer->store, package, downloaded_ret);
        if (reply != REPLY_OK) {
            answer->stop = project_reason(&answer->project, reply);
            return false;
        }
    }
    AUTO(package_check) check;
    judge_packages(answer, (struct package_files){(void *)package, 1}, true, &check);
    EACH_ITEM(const struct check_row, row, check.run.check.rows, check.run.check.row_count)
        package_fit_add(ret, row, !package->installed);
    /* Whoever installs torch on Windows without naming a build gets one for the CPU. */
    if (answer->project.is_windows && !package->codeless && strcmp(package->name, "torch") == 0)
        package_fit_demand_code(ret, answer->request->devices.devices);
    return true;
}
