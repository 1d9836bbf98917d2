#include "cli/check/project/summary_store.h"

#include "base/files.h"
#include "base/io.h"
#include "cli/common/alloc.h"
#include "cli/input/input_options.h"
#include "cli/input/summary/stored_listing.h"

#include <unistd.h>

struct stored_package {
    struct input_file *files;
    UT_hash_handle hh;
    char name[]; /* the hash, or else the address */
};

static const char *key_of(const struct package_file *package)
{
    return *package->sha256 ? package->sha256 : package->url;
}

static struct stored_package *find_stored(const struct summary_store *store,
                                          const struct package_file *package)
{
    struct stored_package *stored;
    HASH_FIND(hh, store->packages, key_of(package), strlen(key_of(package)), stored);
    return stored;
}

static void destroy_stored(struct stored_package *stored)
{
    summaries_free(stored->files);
    free(stored);
}

void summary_store_deinit(struct summary_store *store)
{
    summaries_free(store->installed);
    HASH_DESTROY(store->packages, destroy_stored);
}

void summary_store_read_environment(struct summary_store *store, const struct command *command,
                                    const struct words *sites)
{
    AUTO(inputs) inputs = {0};
    for (size_t i = 0; i < sites->count; i++)
        inputs_add(&inputs, sites->items[i], NULL);
    if (!sites->count && access(store->project->prefix, F_OK) == 0)
        inputs_add_python(&inputs, command, store->project->prefix);
    summaries_free(store->installed);
    store->installed = inputs.count ? summaries_read(inputs, &whole_summaries, true) : NULL;
    if (inputs.count && terminal_is_capable(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

/* Returns NULL if the package has no hash, or the user no home. */
static char *cache_path_of(const struct package_file *package)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_cache = cache && *cache == '/';
    if (!*package->sha256 || !(has_cache || (home && *home)))
        return NULL;
    return or_exit(string_printf("%s%s/kimg/summaries-%d/%s.json", has_cache ? cache : home,
                                 has_cache ? "" : "/.cache", SUMMARY_FORMAT, package->sha256));
}

/* Another run may be reading, so the file gets its name when it is whole. */
static void remember(char *path, const struct input_file *files)
{
    AUTO(text) listing = {0};
    stored_listing_write(&listing, files);
    make_parent_folders(path, 0700);
    AUTO_FREE char *draft = or_exit(string_printf("%s.XXXXXX", path));
    int fd = listing.failed ? -1 : mkstemp(draft);
    if (fd < 0)
        return;
    bool is_written = write_quietly(fd, listing.bytes, listing.length) == 0;
    if (close(fd) != 0 || !is_written || rename(draft, path) != 0)
        unlink(draft);
}

/* Names the file as a member of its archive, whether or not the tool has unpacked that. */
static void detach(struct input_file *file, const char *archive)
{
    if (!string_starts(file->path, archive))
        return;
    const char *member = file->path + strlen(archive);
    char *path = or_exit(
        string_printf("%s%s%s", path_name(archive), *member ? "!" : "", member + (*member != 0)));
    file->origin = *member ? INPUT_IN_PACKAGE : file->origin;
    free(file->path);
    file->path = path;
}

/* A file that cannot be read may be this machine's fault, such as a full disk. */
static enum reply examine(struct summary_store *store, const struct package_file *package,
                          struct input_file **ret)
{
    command_complain("examining %s %s", package->name, package->version);
    const char *path;
    enum reply reply = project_fetch(store->project, package, &path);
    if (reply != REPLY_OK)
        return reply == REPLY_NO_MATCH ? REPLY_REFUSED : reply;
    *ret = summaries_read((struct inputs){(char **)&path, .count = 1}, &whole_summaries, false);
    project_discard(store->project, package);
    for (struct input_file *file = *ret; file; file = file->next) {
        detach(file, path);
        if (file->error == INPUT_UNREADABLE)
            reply = project_refuse(store->project, "%s: %s", file->path, file->why);
    }
    return reply;
}

bool summary_store_has(const struct summary_store *store, const struct package_file *package)
{
    return package->installed || package->codeless || package->is_source ||
           find_stored(store, package);
}

enum reply summary_store_load(struct summary_store *store, const struct package_file *package,
                              bool *downloaded_ret)
{
    if (summary_store_has(store, package))
        return REPLY_OK;
    AUTO_FREE char *path = cache_path_of(package);
    AUTO(text) why = {0};
    struct input_file *files = path ? stored_listing_read(path, &why) : NULL;
    if (!path || why.length) {
        enum reply reply = examine(store, package, &files);
        if (reply != REPLY_OK) {
            summaries_free(files);
            return reply;
        }
        if (path)
            remember(path, files);
        if (downloaded_ret)
            *downloaded_ret = true;
    }
    const char *key = key_of(package);
    HASH_FIND_OR_ADD(store->packages, key, strlen(key))->files = files;
    return REPLY_OK;
}

void summary_store_load_all(struct summary_store *store)
{
    struct project *project = store->project;
    /* A resolver that goes on past a failing index may come to other files than it should. */
    const char *trouble = project->trouble ?: *store->base->doubt ? store->base->doubt : NULL;
    for (size_t i = 0; !trouble && i < store->base->packages.count; i++) {
        enum reply reply = summary_store_load(store, &store->base->packages.items[i], NULL);
        trouble = reply == REPLY_OK ? NULL : project_reason(project, reply);
    }
    if (trouble) {
        command_complain("cannot check %s: %s", project->path, trouble);
        exit(STATUS_UNKNOWN);
    }
    for (size_t i = 0; i < json_array_size(store->base->notes); i++)
        command_complain("warning: %s", json_text_at(store->base->notes, i));
}

const struct package_file *package_file_owning(struct package_files packages,
                                               const struct input_file *file)
{
    if (file->package)
        return package_files_find(packages, file->package->name,
                                  file->package->manager == MANAGER_CONDA);
    EACH_PACKAGE(it, packages) {
        if (*it->folder && string_starts(file->path, it->folder) &&
            file->path[strlen(it->folder)] == '/')
            return it;
    }
    return NULL;
}

static struct package package_of(const struct package_file *file)
{
    struct package package = {file->is_conda ? MANAGER_CONDA : MANAGER_PIP,
                              .cuda = package_cuda_of_version(file->version),
                              .built_locally = file->origin == ORIGIN_LOCAL};
    snprintf(package.name, sizeof package.name, "%s", file->name);
    snprintf(package.version, sizeof package.version, "%s", file->version);
    return package;
}

static int by_name(const void *left, const void *right)
{
    const struct installed_package *a = left, *b = right;
    return package_name_compare(a->package.name, b->package.name);
}

/* Remedies and root causes ask who brought whom. */
static void fill_site(struct package_files packages, struct site *site)
{
    EACH_PACKAGE(it, packages) {
        if (!it->is_conda)
            APPEND_OR_EXIT(site->packages, site->count,
                           (struct installed_package){.package = package_of(it)});
    }
    SORT(site->packages, site->count, by_name);
    EACH_ITEM(const struct installed_package, user, site->packages, site->count) {
        const json_t *names = package_files_find(packages, user->package.name, false)->requires;
        for (size_t i = 0; i < json_array_size(names); i++) {
            struct installed_package *used = (void *)site_package(site, json_text_at(names, i));
            if (used && used != user)
                APPEND_OR_EXIT(used->dependents, used->dependent_count,
                               (struct dependent){.package = user});
        }
    }
}

static struct input_file *add_entry(struct check_run *run, const char *name, const char *path,
                                    enum input_origin origin)
{
    struct input_file *file = input_file_create(path, origin);
    file->input_name = or_exit(strdup(name));
    file->input_kind = INPUT_IS_ENVIRONMENT;
    DL_APPEND(run->scan.files, file);
    return file;
}

/* The copy shares its summary with the original, and either may be freed first. */
static void add_copy(struct check_run *run, const char *name, struct input_file *file)
{
    if (!file->result && !file->error)
        return;
    struct input_file *copy = add_entry(run, name, file->path, file->origin);
    if (file->package)
        input_file_set_package(copy, file->package);
    input_file_share(file, copy);
}

static void add_package(struct check_run *run, const char *name, const struct summary_store *store,
                        const struct package_file *package)
{
    const struct stored_package *stored = find_stored(store, package);
    if (package->is_source) {
        struct package own = package_of(package);
        struct input_file *file = add_entry(run, name, package->name, INPUT_NAMED);
        input_file_set_package(file, &own);
        input_file_fail(file, INPUT_UNREADABLE,
                        "it has no wheel for this platform, and kimg builds nothing");
    } else if (stored) {
        for (struct input_file *file = stored->files; file; file = file->next)
            add_copy(run, name, file);
    }
}

void check_packages(const struct summary_store *store, struct package_files packages,
                    struct package_check *check)
{
    const char *name = *store->project->path ? store->project->path : store->project->kind;
    struct check_run *run = &check->run;
    for (struct input_file *file = store->installed; file; file = file->next) {
        const struct package_file *owner = package_file_owning(packages, file);
        bool is_stray = !run->check.is_partial_install &&
                        !package_file_owning(store->base->packages, file) &&
                        !package_file_owning(store->base->superseded, file);
        if (owner ? owner->installed : is_stray)
            add_copy(run, name, file);
    }
    EACH_PACKAGE(it, packages) {
        if (!it->installed && !it->codeless)
            add_package(run, name, store, it);
    }
    if (!run->scan.files)
        add_entry(run, name, name, INPUT_NAMED);
    check->packages = packages;
    fill_site(packages, &check->site);
    run->site = &check->site;
    run->check.project = *store->project->path ? store->project->path : NULL;
    run->check.packages = &check->packages;
    check_files(run);
}

void package_check_deinit(struct package_check *check)
{
    check_run_deinit(&check->run);
    for (size_t i = 0; i < check->site.count; i++)
        free(check->site.packages[i].dependents);
    free(check->site.packages);
}
