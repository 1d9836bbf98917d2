#include "report/report_file.h"

#include "base/files.h"
#include "base/io.h"
#include "base/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Kubernetes keeps no more, and would cut off the start. */
#define TERMINATION_LOG_LIMIT 4096

/* The innermost launcher comes first: torchrun under mpirun or srun sets them all. */
static void put_rank(struct text *out)
{
    static const char names[][24] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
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
    json_open(out, NULL, '{');
    json_put_number(out, "schema", JSON_SCHEMA);
    json_put_string(out, "type", type);
    json_put_string(out, "host", system.nodename);
    json_put_number(out, "pid", getpid());
    put_rank(out);
}

void report_line_end(struct text *out)
{
    json_close(out, '}');
    text_add(out, "\n");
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

static void complain(struct text *complaint, const char *what, const char *path, int error)
{
    char words[64];
    text_printf(complaint, "kimgshim: warning: could not write the %s ", what);
    text_add_safe(complaint, path);
    text_printf(complaint, ": %s\n", strerror_r(error, words, sizeof words));
}

bool report_file_append(const char *folder, const struct text *lines, struct text *complaint)
{
    struct utsname system = {0};
    uname(&system);
    for (char *slash; (slash = strchr(system.nodename, '/'));)
        *slash = '_';
    struct text path = {0};
    text_printf(&path, "%s/kimg-%s-%d.jsonl", folder, system.nodename, getpid());
    int error = append(&path, lines);
    if (error)
        complain(complaint, "report", text_string(&path), error);
    text_deinit(&path);
    return !error;
}

/* Other people's text is inert by now, so any escape sequence is one of our colours. */
static void add_plain_start(struct text *out, const char *words)
{
    while (*words) {
        unsigned code;
        bool colour = *words == '\033' && strchr(words, 'm');
        size_t length = colour ? strcspn(words, "m") + 1 : utf8_decode(words, &code);
        if (!length || out->length + length > TERMINATION_LOG_LIMIT)
            return;
        text_add_bytes(out, words, colour ? 0 : length);
        words += length;
    }
}

static int replace_contents(const char *path, const struct text *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (fd < 0)
        return errno;
    int error = 0;
    /* If another rank is at it, its words will do. */
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        error = ftruncate(fd, 0) == 0 || errno == EINVAL
                    ? write_quietly(fd, text->bytes, text->length)
                    : errno;
    return close(fd) != 0 && !error ? errno : error;
}

void termination_log_write(const char *path, const struct text *words, struct text *complaint)
{
    struct text plain = {0};
    add_plain_start(&plain, text_string(words));
    int error = plain.failed ? ENOMEM : replace_contents(path, &plain);
    if (error)
        complain(complaint, "termination log", path, error);
    text_deinit(&plain);
}
