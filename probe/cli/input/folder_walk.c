#include "probe/cli/input/folder_walk.h"

#include "base/cli/alloc.h"
#include "base/files.h"
#include "probe/cli/input/input_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

struct walk_seen {
    uint64_t identity[2];
    size_t round;
    UT_hash_handle hh;
};

struct pending {
    char *path;
    struct pending *prev, *next;
};

struct descent {
    struct folder_walk *walk;
    walk_visitor *visit;
    void *context;
    /* Links wait until all else is done, so that a file is reported by its own name. */
    struct pending *folders, *links;
    size_t entries;
};

static bool is_new(struct folder_walk *walk, const struct stat *status)
{
    struct walk_seen *seen = NEW_OR_EXIT(struct walk_seen), *known;
    seen->identity[0] = status->st_dev;
    seen->identity[1] = status->st_ino;
    HASH_FIND(hh, walk->seen, seen->identity, sizeof seen->identity, known);
    seen->round = walk->round;
    walk->overlapped |= known && known->round != walk->round;
    if (known)
        free(seen);
    else
        HASH_ADD(hh, walk->seen, identity, sizeof seen->identity, seen);
    return !known;
}

static void postpone(struct pending **list, const char *path)
{
    struct pending *pending = NEW_OR_EXIT(struct pending);
    pending->path = or_exit(strdup(path));
    DL_APPEND(*list, pending);
}

static void meet(struct descent *descent, const char *path, const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        postpone(&descent->links, path);
    else if (S_ISDIR(status->st_mode) && is_new(descent->walk, status))
        postpone(&descent->folders, path);
    else if (S_ISREG(status->st_mode) && filetype_claim(path) != CLAIM_TEXT &&
             is_new(descent->walk, status))
        descent->visit(descent->context, path, (uint64_t)status->st_size, 0);
}

static int is_worth_meeting(const struct dirent *entry)
{
    if (entry->d_type == DT_REG)
        return filetype_claim(entry->d_name) != CLAIM_TEXT;
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static bool is_kernel_folder(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

static void read_folder(struct descent *descent, const char *folder)
{
    if (is_kernel_folder(folder))
        return;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_worth_meeting, alphasort);
    if (count < 0)
        descent->visit(descent->context, folder, 0, errno);
    const char *slash = string_ends(folder, "/") ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *path = or_exit(string_printf("%s%s%s", folder, slash, entries[i]->d_name));
        struct stat status;
        if (lstat(path, &status) == 0)
            meet(descent, path, &status);
        else if (errno != ENOENT)
            descent->visit(descent->context, path, 0, errno);
        free(path);
        free(entries[i]);
        descent->entries++;
    }
    free(entries);
}

static bool leads_back_up(const char *link)
{
    char *folder = or_exit(path_folder(link));
    char *here = realpath(folder, NULL), *there = realpath(link, NULL);
    size_t length = there && there[1] ? strlen(there) : 0;
    bool up = here && there && strncmp(here, there, length) == 0 && here[length] == '/';
    free(there);
    free(here);
    free(folder);
    return up;
}

static void follow_link(struct descent *descent, const char *link)
{
    struct stat status;
    if (stat(link, &status) != 0) {
        if (errno == EACCES)
            descent->visit(descent->context, link, 0, errno);
    } else if (!S_ISDIR(status.st_mode) || !leads_back_up(link)) {
        meet(descent, link, &status);
    }
}

bool folder_walk(struct folder_walk *walk, const char *root, walk_visitor *visit, void *context)
{
    struct descent descent = {.walk = walk, .visit = visit, .context = context};
    walk->round++;
    walk->overlapped = false;
    struct stat status;
    if (stat(root, &status) == 0)
        meet(&descent, root, &status);
    while (descent.folders || descent.links) {
        bool folder = descent.folders;
        struct pending **list = folder ? &descent.folders : &descent.links;
        struct pending *next = *list;
        DL_DELETE(*list, next);
        if (descent.entries <= INPUT_ENTRY_LIMIT)
            (folder ? read_folder : follow_link)(&descent, next->path);
        free(next->path);
        free(next);
    }
    if (descent.entries > INPUT_ENTRY_LIMIT)
        visit(context, root, 0, E2BIG);
    return !walk->overlapped;
}

void folder_walk_deinit(struct folder_walk *walk)
{
    HASH_DESTROY(walk->seen, free);
}
