/* A file that was met among the inputs, on disk or inside an archive, and what was made of it. */
#pragma once

#include "probe/code/filetype.h"
#include "probe/package/package.h"

/* The most entries below one folder, or in one archive with all those inside it. */
#define INPUT_ENTRY_LIMIT 2000000

enum input_origin {
    INPUT_NAMED,        /* by the user */
    INPUT_IN_FOLDER,    /* below a folder */
    INPUT_IN_PACKAGE,   /* inside a wheel, a conda package or another archive */
    INPUT_IN_CONTAINER, /* in the file system of a container image */
};

enum input_error {
    INPUT_OK,
    INPUT_DAMAGED,
    INPUT_UNREADABLE, /* missing, forbidden, past a limit, or no kind of input at all */
};

struct input_file {
    char *path;   /* "ARCHIVE!MEMBER" inside an archive */
    size_t input; /* which of the user's paths led to it */
    enum input_origin origin;
    enum input_error error;
    char *why;               /* with any trouble */
    struct package *package; /* NULL if not known */
    void *result;            /* the examiner's; NULL if there is no device code */
    struct input_file *prev, *next;
};

/* Its functions are called from several threads at once. */
struct file_visitor {
    /* Sets `file->result`, or calls input_file_fail, or neither. `source` ends with the call.
     */
    void (*examine)(void *context, struct input_file *file, const struct source *source);
    void (*discard)(void *context, void *result);
    /* Hears of each further `bytes` that are read, of `total` on disk. May be NULL. */
    void (*advance)(void *context, uint64_t bytes, uint64_t total);
    void *context;
};

struct input_file *input_file_create(const char *path, enum input_origin origin);
void input_file_destroy(struct input_file *file, const struct file_visitor *visitor);

/* Only the first trouble counts. */
__attribute__((format(printf, 3, 4))) void
input_file_fail(struct input_file *file, enum input_error error, const char *format, ...);

/* input_file_fail for anything but READ_OK. */
void input_file_note_read(struct input_file *file, enum read_result result, const char *why);

void input_file_set_package(struct input_file *file, const struct package *package);

/* The last part of the path. */
const char *input_file_name(const struct input_file *file);

/* Whether a file that is no archive is worth handing to the examiner. */
bool input_file_is_candidate(const struct input_file *file, struct cursor head);

/* Hands a candidate to the examiner, or says why it is not what its name claims. */
void input_file_examine(struct input_file *file, const struct source *source,
                        const struct file_visitor *visitor);
