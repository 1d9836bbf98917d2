#include "cli/input/input_group.h"

#include "base/string.h"
#include "cli/common/alloc.h"

struct name_use {
    const struct input_group *first;
    bool paths_differ, platforms_differ;
    size_t count;
    UT_hash_handle hh;
    char name[];
};

struct input_group *input_group_create(enum input_kind kind, const char *path)
{
    struct input_group *group = NEW_OR_EXIT(struct input_group);
    group->kind = kind;
    group->path = or_exit(strdup(path));
    return group;
}

struct input_file *input_group_add_self(struct input_group *group)
{
    struct input_file *file = input_file_create(group->path, INPUT_NAMED);
    DL_APPEND(group->files, file);
    return file;
}

static const char *plain_name(const struct input_group *group)
{
    return *group->tag ? group->tag : group->path;
}

static struct name_use *use_of(struct name_use **uses, const char *name)
{
    size_t length = strlen(name);
    return HASH_FIND_OR_ADD(*uses, name, length);
}

/* Adds to a name whatever tells its inputs apart: the path, the platform, or else a number. */
static char *unique_name(const struct input_group *group, struct name_use **plain,
                         struct name_use **given)
{
    const struct name_use *use = use_of(plain, plain_name(group));
    const char *path = use->paths_differ ? group->path : "";
    const char *platform = use->platforms_differ ? group->platform : "";
    char *name =
        or_exit(*path || *platform ? string_printf("%s (%s%s%s)", use->name, path,
                                                   *path && *platform ? ", " : "", platform)
                                   : strdup(use->name));
    for (size_t count; (count = ++use_of(given, name)->count) > 1;) {
        char *taken = name;
        name = or_exit(string_printf("%s #%zu", taken, count));
        free(taken);
    }
    return name;
}

static void note_name(struct name_use **uses, const struct input_group *group)
{
    struct name_use *use = use_of(uses, plain_name(group));
    if (!use->first)
        use->first = group;
    use->paths_differ |= strcmp(use->first->path, group->path) != 0;
    use->platforms_differ |= strcmp(use->first->platform, group->platform) != 0;
}

static int by_path(const struct input_file *a, const struct input_file *b)
{
    return strcmp(a->path, b->path);
}

/* The first file of an image takes over the image's environment. */
static void label_files(struct input_group *group, const char *name, size_t number)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a sorted list is not empty
    DL_SORT(group->files, by_path);
    for (struct input_file *file = group->files; file; file = file->next) {
        if (file == group->files && group->kind == INPUT_IS_IMAGE) {
            *(file->image_environment = NEW_OR_EXIT(struct words)) = group->environment;
            group->environment = (struct words){0};
            file->owns_environment = true;
        }
        file->image_environment = group->files->image_environment;
        file->in_apptainer = group->in_apptainer;
        file->input = number;
        file->input_kind = group->kind;
        file->input_name = or_exit(strdup(name));
    }
}

struct input_file *input_groups_dissolve(struct input_group *groups)
{
    struct name_use *plain = NULL, *given = NULL;
    struct input_group *group, *next;
    DL_FOREACH(groups, group) {
        if (group->files)
            note_name(&plain, group);
    }
    struct input_file *files = NULL;
    size_t number = 0;
    DL_FOREACH_SAFE(groups, group, next) {
        /* A tarball that holds only images has no files of its own, and leaves its name to them. */
        char *name = group->files ? unique_name(group, &plain, &given) : NULL;
        if (name)
            label_files(group, name, number);
        words_deinit(&group->environment);
        number++;
        DL_CONCAT(files, group->files);
        free(name);
        free(group->path);
        free(group);
    }
    HASH_DESTROY(plain, free);
    HASH_DESTROY(given, free);
    return files;
}
