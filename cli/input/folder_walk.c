#include "cli/input/folder_walk.h"

#include "base/files.h"
#include "cli/common/alloc.h"
#include "cli/input/input_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

struct seen_inode {
    uint64_t identity[2];
    size_t input_number; /* of the last input that led to it */
    bool inside_input;   /* Some input holds it, and not just a link to it. */
    UT_hash_handle hh;
};

/* Inputs that share files or folders through links are still apart, so each gets them all. */
static bool is_new(struct folder_walk *walk, const struct stat *status)
{
    uint64_t identity[] = {status->st_dev, status->st_ino};
    struct seen_inode *seen;
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it hashes the key by bytes
    HASH_FIND(hh, walk->seen, identity, sizeof identity, seen);
    if (seen && seen->input_number == walk->input_number)
        return false;
    if (!seen) {
        seen = NEW_OR_EXIT(struct seen_inode);
        memcpy(seen->identity, identity, sizeof identity);
        HASH_ADD(hh, walk->seen, identity, sizeof identity, seen);
    }
    bool inside = S_ISDIR(status->st_mode) && !walk->links_followed;
    bool overlaps = inside && seen->inside_input && !walk->walks_all;
    seen->input_number = walk->input_number;
    seen->inside_input |= inside;
    walk->overlapped |= overlaps;
    return !overlaps;
}

static void visit_entry(struct folder_walk *walk, const char *path, const struct stat *status)
{
    bool folder = S_ISDIR(status->st_mode);
    bool wanted = folder || (S_ISREG(status->st_mode) && filetype_by_name(path) != BY_NAME_TEXT);
    if (S_ISLNK(status->st_mode))
        APPEND_OR_EXIT(walk->links.items, walk->links.count, or_exit(strdup(path)));
    if (!wanted || !is_new(walk, status))
        return;
    if (folder && !(walk->is_leaf && walk->is_leaf(path)))
        APPEND_OR_EXIT(walk->folders.items, walk->folders.count, or_exit(strdup(path)));
    else
        walk->visit(walk->context, path, status, 0);
}

static int is_wanted_entry(const struct dirent *entry)
{
    if (entry->d_type == DT_REG)
        return filetype_by_name(entry->d_name) != BY_NAME_TEXT;
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static bool is_kernel_folder(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

static void read_folder(struct folder_walk *walk, const char *folder)
{
    if (is_kernel_folder(folder))
        return;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_wanted_entry, alphasort);
    if (count < 0)
        walk->visit(walk->context, folder, NULL, errno);
    const char *slash = string_ends(folder, "/") ? "" : "/";
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = or_exit(string_printf("%s%s%s", folder, slash, entries[i]->d_name));
        struct stat status;
        if (lstat(path, &status) == 0)
            visit_entry(walk, path, &status);
        else if (errno != ENOENT)
            walk->visit(walk->context, path, NULL, errno);
        free(entries[i]);
        walk->entries++;
    }
    free(entries);
}

static bool points_to_ancestor(const char *link)
{
    AUTO_FREE char *folder = or_exit(path_folder(link));
    AUTO_FREE char *here = realpath(folder, NULL), *there = realpath(link, NULL);
    size_t length = there && there[1] ? strlen(there) : 0;
    return here && there && strncmp(here, there, length) == 0 && here[length] == '/';
}

static void follow_link(struct folder_walk *walk, const char *link)
{
    struct stat status;
    if (stat(link, &status) != 0) {
        if (errno != ELOOP && errno != ENOTDIR)
            walk->visit(walk->context, link, NULL, errno);
    } else if (!S_ISDIR(status.st_mode) || !points_to_ancestor(link)) {
        visit_entry(walk, link, &status);
    }
}

bool folder_walk(struct folder_walk *walk, const char *root)
{
    walk->entries = walk->links_followed = 0;
    walk->overlapped = false;
    struct stat status;
    if (stat(root, &status) == 0)
        visit_entry(walk, root, &status);
    /* Links are followed last, so that a file is reported under its own name if possible. */
    for (size_t folders_read = 0; walk->entries <= INPUT_ENTRY_LIMIT;) {
        if (folders_read < walk->folders.count)
            read_folder(walk, walk->folders.items[folders_read++]);
        else if (walk->links_followed < walk->links.count)
            follow_link(walk, walk->links.items[walk->links_followed++]);
        else
            break;
    }
    if (walk->entries > INPUT_ENTRY_LIMIT)
        walk->visit(walk->context, root, NULL, E2BIG);
    words_deinit(&walk->folders);
    words_deinit(&walk->links);
    return !walk->overlapped;
}

void folder_walk_deinit(struct folder_walk *walk)
{
    HASH_DESTROY(walk->seen, free);
}
