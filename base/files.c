#include "base/files.h"

#include "base/source.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* This limit is far above the largest package record, yet safe to allocate in a host program. */
#define FILE_SIZE_LIMIT (256U << 20)
#define PROC_FILE_SIZE 8192

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? strndup(path, slash == path ? 1 : (size_t)(slash - path)) : strdup(".");
}

bool path_exists(const char *folder, const char *name)
{
    AUTO_FREE char *path = string_printf("%s/%s", folder, name);
    return path && access(path, F_OK) == 0;
}

char *file_read(const char *folder, const char *name, size_t *size_ret)
{
    AUTO_FREE char *path = string_printf("%s/%s", folder, name);
    OPENED_FILE(file);
    if (!path || !source_open(path, &file) || file.size > FILE_SIZE_LIMIT)
        return NULL;
    size_t capacity = file.size ? file.size : PROC_FILE_SIZE, size = 0;
    char *bytes = malloc(capacity + 1);
    for (ssize_t got = 1; bytes && got && size < capacity; size += (size_t)got) {
        got = TEMP_FAILURE_RETRY(read(file.fd, bytes + size, capacity - size));
        if (got < 0) {
            free(bytes);
            return NULL;
        }
    }
    if (bytes)
        bytes[size] = 0;
    if (size_ret)
        *size_ret = size;
    return bytes;
}

bool folder_each(const char *folder, name_visitor *visit, void *context)
{
    DIR *stream = opendir(folder);
    if (!stream)
        return true;
    bool more = true;
    for (const struct dirent *entry; more && (entry = readdir(stream));) {
        if (entry->d_name[0] != '.')
            more = visit(context, entry->d_name);
    }
    closedir(stream);
    return more;
}

char *folder_on_path(const char *name)
{
    for (const char *at = getenv("PATH"); at && *at;) {
        size_t length = strcspn(at, ":");
        char *folder = strndup(at, length);
        if (folder && length && path_exists(folder, name))
            return folder;
        free(folder);
        at += length + !!at[length];
    }
    return NULL;
}

void make_parent_folders(char *path, unsigned mode)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, mode);
        *slash = '/';
    }
}
