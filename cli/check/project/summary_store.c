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

/* The caller frees the list with summaries_free. */
static struct input_file *summarise(struct inputs paths, bool shows_progress)
{
    struct file_visitor visitor = summary_visitor(&whole_summaries);
    visitor.advance = inputs_begin();
    visitor.advance = shows_progress ? visitor.advance : NULL;
    struct input_scan scan;
    input_scan_init(paths, &visitor, &scan);
    if (visitor.advance)
        fputs("\r\033[K", stderr);
    return scan.files;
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
    store->installed = inputs.count ? summarise(inputs, true) : NULL;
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

static bool recall(const char *path, struct input_file **ret)
{
    FILE *stream = path ? fopen(path, "re") : NULL;
    if (!stream)
        return false;
    AUTO(text) why = {0};
    bool is_whole = stored_listing_read(stream, ret, &why);
    fclose(stream);
    if (!is_whole) {
        summaries_free(*ret);
        *ret = NULL;
    }
    return is_whole;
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
    *ret = summarise((struct inputs){(char **)&path, .count = 1}, false);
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
    struct input_file *files = NULL;
    if (!recall(path, &files)) {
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

static struct input_file *add_own_entry(struct input_file **files, const char *name,
                                        const char *path)
{
    struct input_file *file = input_file_create(path, INPUT_NAMED);
    file->input_name = or_exit(strdup(name));
    file->input_kind = INPUT_IS_ENVIRONMENT;
    DL_APPEND(*files, file);
    return file;
}

static void add_installed(const struct summary_store *store, const char *name,
                          struct package_check *check)
{
    for (struct input_file *file = store->installed; file; file = file->next) {
        const struct package_file *owner = package_file_owning(check->packages, file);
        bool is_stray = !check->run.check.is_partial_install &&
                        !package_file_owning(store->base->packages, file) &&
                        !package_file_owning(store->base->superseded, file);
        if (owner ? !owner->installed : !is_stray)
            continue;
        struct input_file *next = file->next;
        file->next = NULL;
        summaries_add_to_environment(&check->run.files, name, file);
        file->next = next;
    }
}

void check_packages(const struct summary_store *store, struct package_files packages,
                    struct package_check *check)
{
    const char *name = *store->project->path ? store->project->path : store->project->kind;
    struct input_file **files = &check->run.files;
    check->packages = packages;
    add_installed(store, name, check);
    EACH_PACKAGE(it, packages) {
        if (it->installed || it->codeless)
            continue;
        if (it->is_source) {
            struct package package = package_of(it);
            struct input_file *file = add_own_entry(files, name, it->name);
            input_file_set_package(file, &package);
            input_file_fail(file, INPUT_UNREADABLE,
                            "it has no wheel for this platform, and kimg builds nothing");
        } else if (find_stored(store, it)) {
            summaries_add_to_environment(files, name, find_stored(store, it)->files);
        }
    }
    if (!*files)
        add_own_entry(files, name, name);
    fill_site(packages, &check->site);
    check->run.site = &check->site;
    check->run.check.project = *store->project->path ? store->project->path : NULL;
    check->run.check.packages = &check->packages;
    check_files(&check->run);
}

void package_check_deinit(struct package_check *check)
{
    check_run_deinit(&check->run);
    summaries_free(check->run.files);
    for (size_t i = 0; i < check->site.count; i++)
        free(check->site.packages[i].dependents);
    free(check->site.packages);
}
