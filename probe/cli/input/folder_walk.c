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

struct seen_inode {
    uint64_t identity[2];
    size_t root_number;
    UT_hash_handle hh;
};

struct pending_path {
    char *path;
    struct pending_path *prev, *next;
};

struct folder_queue {
    struct folder_walk *walk;
    folder_walk_visitor *visit;
    void *context;
    /* Links are followed last, so that a file is reported under its own name if possible. */
    struct pending_path *folders, *links;
    size_t entries;
};

static bool is_new(struct folder_walk *walk, const struct stat *status)
{
    struct seen_inode *seen = NEW_OR_EXIT(struct seen_inode), *known;
    seen->identity[0] = status->st_dev;
    seen->identity[1] = status->st_ino;
    HASH_FIND(hh, walk->seen, seen->identity, sizeof seen->identity, known);
    seen->root_number = walk->root_number;
    walk->overlapped |= known && known->root_number != walk->root_number;
    if (known)
        free(seen);
    else
        HASH_ADD(hh, walk->seen, identity, sizeof seen->identity, seen);
    return !known;
}

static void enqueue(struct pending_path **list, const char *path)
{
    struct pending_path *pending = NEW_OR_EXIT(struct pending_path);
    pending->path = or_exit(strdup(path));
    DL_APPEND(*list, pending);
}

static void visit_entry(struct folder_queue *queue, const char *path, const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        enqueue(&queue->links, path);
    else if (S_ISDIR(status->st_mode) && is_new(queue->walk, status))
        enqueue(&queue->folders, path);
    else if (S_ISREG(status->st_mode) && filetype_by_name(path) != BY_NAME_TEXT &&
             is_new(queue->walk, status))
        queue->visit(queue->context, path, (uint64_t)status->st_size, 0);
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

static void read_folder(struct folder_queue *queue, const char *folder)
{
    if (is_kernel_folder(folder))
        return;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_wanted_entry, alphasort);
    if (count < 0)
        queue->visit(queue->context, folder, 0, errno);
    const char *slash = string_ends(folder, "/") ? "" : "/";
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = or_exit(string_printf("%s%s%s", folder, slash, entries[i]->d_name));
        struct stat status;
        if (lstat(path, &status) == 0)
            visit_entry(queue, path, &status);
        else if (errno != ENOENT)
            queue->visit(queue->context, path, 0, errno);
        free(entries[i]);
        queue->entries++;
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

static void follow_link(struct folder_queue *queue, const char *link)
{
    struct stat status;
    if (stat(link, &status) != 0) {
        if (errno == EACCES)
            queue->visit(queue->context, link, 0, errno);
    } else if (!S_ISDIR(status.st_mode) || !points_to_ancestor(link)) {
        visit_entry(queue, link, &status);
    }
}

bool folder_walk(struct folder_walk *walk, const char *root, folder_walk_visitor *visit,
                 void *context)
{
    struct folder_queue queue = {.walk = walk, .visit = visit, .context = context};
    walk->root_number++;
    walk->overlapped = false;
    struct stat status;
    if (stat(root, &status) == 0)
        visit_entry(&queue, root, &status);
    while (queue.folders || queue.links) {
        bool folder = queue.folders;
        struct pending_path **list = folder ? &queue.folders : &queue.links;
        struct pending_path *next = *list;
        DL_DELETE(*list, next);
        if (queue.entries <= INPUT_ENTRY_LIMIT)
            (folder ? read_folder : follow_link)(&queue, next->path);
        free(next->path);
        free(next);
    }
    if (queue.entries > INPUT_ENTRY_LIMIT)
        visit(context, root, 0, E2BIG);
    return !walk->overlapped;
}

void folder_walk_deinit(struct folder_walk *walk)
{
    HASH_DESTROY(walk->seen, free);
}
