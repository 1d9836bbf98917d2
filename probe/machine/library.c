#include "probe/machine/library.h"

#include "base/version.h"
#include "probe/binary/elf.h"

#include <fnmatch.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#define MULTIARCH "aarch64-linux-gnu"
#else
#define HOST_MACHINE EM_X86_64
#define MULTIARCH "x86_64-linux-gnu"
#endif

static const char system_folders[] =
    "/lib/" MULTIARCH ":/usr/lib/" MULTIARCH ":/lib64:/usr/lib64:/lib:/usr/lib";

/* A '*' stands for each name in a folder. */
static const char *const usual_folders[] = {
    "/usr/local/cuda/nvvm/lib64", "/usr/local/cuda*/lib64", "/opt/cuda*/lib64",
    "/usr/local/nvidia/lib64",    "/usr/lib/wsl/lib",       "/run/opengl-driver/lib",
    "/.singularity.d/libs",
};

static const struct {
    const char *variable, *below;
} usual_prefixes[] = {
    {"CUDA_HOME", "lib64"},
    {"CUDA_HOME", "nvvm/lib64"},
    {"CUDA_PATH", "lib64"},
    {"CUDA_PATH", "nvvm/lib64"},
    {"CONDA_PREFIX", "lib"},
    {"CONDA_PREFIX", "lib/python*/site-packages/nvidia/*/lib"},
    {"VIRTUAL_ENV", "lib/python*/site-packages/nvidia/*/lib"},
};

struct library_walk {
    const char *pattern;
    library_visitor *visit;
    void *context;
    bool ended;
    struct library next; /* all but the path */
};

void library_deinit(struct library *library)
{
    free(library->path);
    free(library->entry);
    free(library->rpath_owner);
    *library = (struct library){0};
}

bool library_copy(const struct library *library, struct library *ret)
{
    *ret = (struct library){strdup(library->path), library->step, strdup(library->entry),
                            library->rpath_owner ? strdup(library->rpath_owner) : NULL};
    if (ret->path && ret->entry && !ret->rpath_owner == !library->rpath_owner)
        return true;
    library_deinit(ret);
    return false;
}

unsigned library_version(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    const char *name = path_name(real && strstr(path_name(real), ".so.") ? real : path);
    struct cursor c = cursor_of_string(name);
    return cursor_find(&c, ".so.") ? version_read(&c) : 0;
}

bool library_same_file(const char *left, const char *right)
{
    struct stat a, b;
    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool library_is_needed_by(const char *name, const char *path)
{
    AUTO_FREE char *found = elf_dynamic_string(path, DT_NEEDED, name);
    return found != NULL;
}

/* The loader skips libraries that were built for another CPU. */
static bool is_for_this_cpu(const char *path)
{
    OPENED_FILE(file);
    struct elf elf;
    return source_open(path, &file) && elf_read_header(&file, &elf) == READ_OK &&
           elf.machine == HOST_MACHINE;
}

static bool visit_path(void *context, const char *path)
{
    struct library_walk *walk = context;
    if (walk->ended || fnmatch(walk->pattern, path_name(path), 0) != 0 || !is_for_this_cpu(path))
        return !walk->ended;
    struct library library = walk->next;
    AUTO_FREE char *folder = path_folder(path);
    library.path = (char *)path;
    library.entry = library.entry ? library.entry : folder;
    walk->ended = library.entry && !walk->visit(walk->context, &library);
    return !walk->ended;
}

/* One component of a path, which may be a shell pattern. `rest` is NULL for the file's name. */
struct path_step {
    struct library_walk *walk;
    const char *parent, *pattern, *rest;
};

static void walk_folder(struct library_walk *walk, const char *parent, const char *below);

static bool visit_name(void *context, const char *name)
{
    const struct path_step *step = context;
    AUTO_FREE char *path =
        fnmatch(step->pattern, name, 0) ? NULL : string_printf("%s/%s", step->parent, name);
    if (path && step->rest)
        walk_folder(step->walk, path, step->rest);
    else if (path)
        visit_path(step->walk, path);
    return !step->walk->ended;
}

/* This avoids glob(), which needs a large stack and would treat `parent` as a pattern too. */
static void walk_folder(struct library_walk *walk, const char *parent, const char *below)
{
    below += strspn(below, "/");
    char folder[32];
    string_copy(folder, sizeof folder, below, strcspn(below, "/"));
    struct path_step step = {walk, parent, *below ? folder : walk->pattern,
                             *below ? below + strlen(folder) : NULL};
    if (strpbrk(step.pattern, "*?["))
        folder_each(parent, visit_name, &step);
    else
        visit_name(&step, step.pattern);
}

static char *expand_origin(const char *entry, const char *rpath_owner)
{
    size_t skip = string_starts(entry, "$ORIGIN") ? strlen("$ORIGIN") : 0;
    skip = string_starts(entry, "${ORIGIN}") ? strlen("${ORIGIN}") : skip;
    if (!skip || !rpath_owner)
        return strdup(*entry ? entry : ".");
    AUTO_FREE char *origin = path_folder(rpath_owner);
    return origin ? string_printf("%s%s", origin, entry + skip) : NULL;
}

static void walk_list(struct library_walk *walk, enum search_step step, const char *list,
                      const char *rpath_owner)
{
    char *copy = list && *list ? strdup(list) : NULL;
    const char *separators = step == SEARCH_PRELOAD ? ": " : ":";
    for (char *rest = copy, *entry; !walk->ended && (entry = strsep(&rest, separators));) {
        walk->next = (struct library){NULL, step, entry, (char *)rpath_owner};
        char *place = expand_origin(entry, rpath_owner);
        if (place && step == SEARCH_PRELOAD)
            visit_path(walk, place);
        else if (place)
            walk_folder(walk, place, "");
        free(place);
    }
    walk->next = (struct library){0};
    free(copy);
}

static void walk_rpaths(struct library_walk *walk, enum search_step step,
                        rpath_file_list rpath_files)
{
    for (; rpath_files && *rpath_files && !walk->ended; rpath_files++) {
        AUTO_FREE char *list = elf_dynamic_string(*rpath_files, DT_RUNPATH, NULL);
        /* A RUNPATH switches the same file's RPATH off. */
        bool applies = step == SEARCH_RUNPATH || !list;
        if (step == SEARCH_RPATH && applies)
            list = elf_dynamic_string(*rpath_files, DT_RPATH, NULL);
        if (applies)
            walk_list(walk, step, list, *rpath_files);
    }
}

void library_cache_each(struct cursor cache, name_visitor *visit, void *context)
{
    enum {
        HEADER_SIZE = 48,
    };
    static const char magic[] = "glibc-ld.so.cache1.1";
    /* Before glibc 2.32 a table in an older format comes first. */
    if (!cursor_find(&cache, magic))
        return;
    size_t start = cache.pos - strlen(magic);
    uint32_t count = cursor_u32(&cache);
    struct cursor c = cursor_slice(cache, start, cache.size - start);
    cursor_seek(&c, HEADER_SIZE);
    for (uint32_t i = 0; i < count && !c.failed; i++) {
        cursor_take(&c, 8); /* flags, name */
        const char *path = cursor_string_at(c, cursor_u32(&c));
        cursor_take(&c, 12); /* kernel version, hardware capabilities */
        if (path && !visit(context, path))
            return;
    }
}

static void walk_cache(struct library_walk *walk)
{
    size_t size = 0;
    AUTO_FREE char *bytes = file_read("/etc", "ld.so.cache", &size);
    walk->next = (struct library){.step = SEARCH_CACHE};
    library_cache_each(cursor_over(bytes, bytes ? size : 0), visit_path, walk);
}

static void walk_elsewhere(struct library_walk *walk, rpath_file_list rpath_files)
{
    walk->next = (struct library){.step = SEARCH_ELSEWHERE};
    for (; rpath_files && *rpath_files && !walk->ended; rpath_files++) {
        const char *site = strstr(*rpath_files, "-packages/");
        char *parent =
            site ? strndup(*rpath_files, (size_t)(strchr(site, '/') - *rpath_files)) : NULL;
        if (parent)
            walk_folder(walk, parent, "nvidia/*/lib");
        free(parent);
    }
    for (size_t i = 0; i < sizeof usual_prefixes / sizeof *usual_prefixes && !walk->ended; i++) {
        const char *prefix = getenv(usual_prefixes[i].variable);
        if (prefix && *prefix)
            walk_folder(walk, prefix, usual_prefixes[i].below);
    }
    for (size_t i = 0; i < sizeof usual_folders / sizeof *usual_folders && !walk->ended; i++)
        walk_folder(walk, "", usual_folders[i]);
}

void library_each(const char *pattern, rpath_file_list rpath_files, library_visitor *visit,
                  void *context)
{
    struct library_walk walk = {.pattern = pattern, .visit = visit, .context = context};
    walk_list(&walk, SEARCH_PRELOAD, getenv("LD_PRELOAD"), NULL);
    walk_rpaths(&walk, SEARCH_RPATH, rpath_files);
    walk_list(&walk, SEARCH_LIBRARY_PATH, getenv("LD_LIBRARY_PATH"), NULL);
    walk_rpaths(&walk, SEARCH_RUNPATH, rpath_files);
    if (!walk.ended)
        walk_cache(&walk);
    walk_list(&walk, SEARCH_SYSTEM, system_folders, NULL);
    walk_elsewhere(&walk, rpath_files);
}

static bool keep_first(void *context, const struct library *library)
{
    if (library->step != SEARCH_ELSEWHERE)
        library_copy(library, context);
    return false;
}

bool library_find(const char *name, rpath_file_list rpath_files, struct library *ret)
{
    *ret = (struct library){0};
    library_each(name, rpath_files, keep_first, ret);
    return ret->path != NULL;
}

struct library_match {
    const char *path;
    struct library *ret;
};

static bool keep_same(void *context, const struct library *library)
{
    const struct library_match *match = context;
    return !library_same_file(library->path, match->path) || keep_first(match->ret, library);
}

bool library_trace(const char *path, rpath_file_list rpath_files, struct library *ret)
{
    *ret = (struct library){0};
    library_each(path_name(path), rpath_files, keep_same, &(struct library_match){path, ret});
    AUTO_FREE char *folder = ret->path ? NULL : path_folder(path);
    if (folder)
        library_copy(&(struct library){(char *)path, SEARCH_ELSEWHERE, folder, NULL}, ret);
    return ret->path != NULL;
}

/* Keep the shortest of the names that lead to one file, since programs ask for that one. */
static bool keep_version(void *context, const struct library *library)
{
    struct library_versions *versions = context;
    for (size_t i = 0; i < versions->count; i++) {
        struct library *known = &versions->found[i];
        if (!library_same_file(known->path, library->path))
            continue;
        struct library shorter;
        if (strlen(path_name(library->path)) < strlen(path_name(known->path)) &&
            library_copy(library, &shorter)) {
            library_deinit(known);
            *known = shorter;
        }
        return true;
    }
    if (versions->count == LIBRARY_VERSIONS_LIMIT)
        return false;
    versions->count += library_copy(library, &versions->found[versions->count]);
    return true;
}

void library_versions_init(const char *name, rpath_file_list rpath_files,
                           struct library_versions *ret)
{
    *ret = (struct library_versions){0};
    AUTO_FREE char *pattern = string_printf("%.*s.so.[0-9]*", (int)strcspn(name, "."), name);
    if (pattern)
        library_each(pattern, rpath_files, keep_version, ret);
}

void library_versions_deinit(struct library_versions *versions)
{
    while (versions->count)
        library_deinit(&versions->found[--versions->count]);
}
