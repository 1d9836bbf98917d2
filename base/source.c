#include "base/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct source source_of_memory(const void *bytes, size_t size)
{
    return (struct source){.bytes = bytes, .fd = -1, .size = size};
}

struct source source_of_fd(int fd, uint64_t size)
{
    return (struct source){.fd = fd, .size = size};
}

bool source_open(const char *path, struct source *ret)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    struct stat status;
    int error = 0;
    if (fstat(fd, &status) != 0) {
        error = errno;
    } else if (!S_ISREG(status.st_mode)) {
        error = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
    } else {
        *ret = source_of_fd(fd, (uint64_t)status.st_size);
        return true;
    }
    close(fd);
    errno = error;
    return false;
}

void source_close(const struct source *source)
{
    if (source->fd >= 0)
        close(source->fd);
}

bool source_holds(const struct source *source, uint64_t offset, uint64_t size)
{
    return offset <= source->size && size <= source->size - offset;
}

bool source_slice(const struct source *source, uint64_t offset, uint64_t size, struct source *ret)
{
    if (!source_holds(source, offset, size))
        return false;
    *ret = *source;
    ret->start += offset;
    ret->size = size;
    return true;
}

struct cursor source_peek(const struct source *source, uint64_t offset, size_t size, void *buffer)
{
    if (!source_holds(source, offset, size))
        return (struct cursor){.failed = true};
    offset += source->start;
    if (source->bytes)
        return cursor_over(source->bytes + offset, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(source->fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return (struct cursor){.failed = true};
    }
    return cursor_over(buffer, size);
}

struct cursor source_peek_most(const struct source *source, uint64_t offset, size_t size,
                               void *buffer)
{
    uint64_t left = source->size - offset;
    return source_peek(source, offset, left < size ? left : size, buffer);
}

bool source_copy(const struct source *source, uint64_t offset, size_t size, void *buffer)
{
    struct cursor c = source_peek(source, offset, size, buffer);
    if (!c.failed && c.bytes != buffer)
        memcpy(buffer, c.bytes, size);
    return !c.failed;
}

enum read_result source_load(const struct source *source, uint64_t offset, uint64_t size,
                             struct blob *ret)
{
    *ret = (struct blob){0};
    if (!source_holds(source, offset, size))
        return READ_DAMAGED;
    if (!source->bytes) {
        ret->owned = malloc(size ? size : 1);
        if (!ret->owned)
            return READ_FAILED;
    }
    ret->data = source_peek(source, offset, size, ret->owned);
    return ret->data.failed ? READ_FAILED : READ_OK;
}

void blob_deinit(struct blob *blob)
{
    free(blob->owned);
    *blob = (struct blob){0};
}
