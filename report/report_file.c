#include "report/report_file.h"

#include "base/files.h"
#include "base/io.h"
#include "base/json.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Kubernetes keeps only the last 4096 bytes, so a longer message would lose its headline. */
#define TERMINATION_LOG_LIMIT 4096

/* The innermost launcher comes first: torchrun under mpirun or srun sets them all. */
static void put_rank(struct text *out)
{
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        char *end = NULL;
        long rank = value ? strtol(value, &end, 10) : -1;
        if (rank >= 0 && end != value && !*end) {
            json_put_number(out, "rank", rank);
            return;
        }
    }
    json_put_string(out, "rank", NULL);
}

void report_line_begin(struct text *out, const char *type)
{
    struct utsname system = {0};
    uname(&system);
    json_begin_document(out);
    json_put_string(out, "type", type);
    json_put_string(out, "host", system.nodename);
    json_put_number(out, "pid", getpid());
    put_rank(out);
}

void report_line_diagnosis(struct text *out, bool fatal, const char *action,
                           const struct text *members)
{
    report_line_begin(out, "diagnosis");
    json_put_bool(out, "fatal", fatal);
    json_put_string(out, "action", action);
    text_printf(out, ",%s", text_string(members));
    json_end_document(out);
    out->failed |= members->failed;
}

static int append(struct text *path, const struct text *lines)
{
    if (path->failed || lines->failed)
        return ENOMEM;
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int fd = open(path->bytes, flags, 0666);
    if (fd < 0 && errno == ENOENT) {
        make_parent_folders(path->bytes, 0777);
        fd = open(path->bytes, flags, 0666);
    }
    if (fd < 0)
        return errno;
    int error = write_quietly(fd, lines->bytes, lines->length);
    return close(fd) != 0 && !error ? errno : error;
}

static void warn_unwritable(struct text *warning, const char *what, const char *path, int error)
{
    char buffer[64];
    text_printf_safe(warning, "kimgshim: warning: could not write the %s %s: %s\n", what, path,
                     strerror_r(error, buffer, sizeof buffer));
}

bool report_file_append(const char *folder, const struct text *lines, struct text *warning)
{
    struct utsname system = {0};
    uname(&system);
    for (char *slash; (slash = strchr(system.nodename, '/'));)
        *slash = '_';
    AUTO(text) path = {0};
    text_printf(&path, "%s/kimg-%s-%d.jsonl", folder, system.nodename, getpid());
    int error = append(&path, lines);
    if (error)
        warn_unwritable(warning, "report", text_string(&path), error);
    return !error;
}

/* Copies as much as fits, without colours. All other escape sequences have been escaped already. */
static void add_plain_start(struct text *out, const char *message)
{
    while (*message) {
        unsigned code;
        bool colour = *message == '\033' && strchr(message, 'm');
        size_t length = colour ? strcspn(message, "m") + 1 : utf8_decode(message, &code);
        if (!length || out->length + length > TERMINATION_LOG_LIMIT)
            return;
        text_add_bytes(out, message, colour ? 0 : length);
        message += length;
    }
}

static int replace_contents(const char *path, const struct text *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (fd < 0)
        return errno;
    int error = 0;
    /* If another rank is writing the file right now, its message is as good as this one. */
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        error = ftruncate(fd, 0) == 0 || errno == EINVAL
                    ? write_quietly(fd, text->bytes, text->length)
                    : errno;
    return close(fd) != 0 && !error ? errno : error;
}

void termination_log_write(const char *path, const struct text *message, struct text *warning)
{
    AUTO(text) plain = {0};
    add_plain_start(&plain, text_string(message));
    int error = plain.failed ? ENOMEM : replace_contents(path, &plain);
    if (error)
        warn_unwritable(warning, "termination log", path, error);
}
