#include "tests/standin/driver/driver.h"

#include <stdio.h>
#include <sys/stat.h>

char *file_read(const char *path, size_t *ret_size)
{
    FILE *file = fopen(path, "re");
    struct stat info;
    char *bytes = NULL;

    if (!file)
        return NULL;
    if (fstat(fileno(file), &info) == 0) {
        /* The padding fits any header, so that a short file reads as a damaged one. */
        bytes = standin_alloc((size_t)info.st_size + 128);
        *ret_size = fread(bytes, 1, (size_t)info.st_size, file);
    }
    fclose(file);
    return bytes;
}

void file_write(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "we");

    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        standin_die("cannot write %s: %m", path);
}
