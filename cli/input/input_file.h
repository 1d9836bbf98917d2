/*
 * An input file is a file that kimg came across, on disk or inside an archive, together with the
 * result of examining it. A command supplies the examination as a file_visitor.
 */
#pragma once

#include "cli/common/words.h"
#include "probe/code/filetype.h"
#include "probe/package/package.h"

/* A folder tree, or an archive with all archives nested in it, may have this many entries. */
#define INPUT_ENTRY_LIMIT 2000000
#define SHA256_DIGITS 64

enum input_origin {
    INPUT_NAMED,        /* by the user */
    INPUT_IN_FOLDER,    /* below a folder */
    INPUT_IN_PACKAGE,   /* inside a wheel, a conda package or another archive */
    INPUT_IN_CONTAINER, /* in the file system of a container image */
};

/* An input is what a result is given for. A path may lead to any number of images. */
enum input_kind {
    INPUT_IS_PATH,        /* a file or folder, apart from any images in it */
    INPUT_IS_ENVIRONMENT, /* all the folders of one --python */
    INPUT_IS_IMAGE,
};

enum input_error {
    INPUT_OK,
    INPUT_DAMAGED,
    INPUT_UNREADABLE, /* not found, forbidden, past a limit, or no kind of input at all */
    INPUT_MISSING,    /* An installed package lists it, and it is gone. */
};

struct input_file {
    char *path;      /* "ARCHIVE!MEMBER" inside an archive; two images may have the same */
    size_t argument; /* which of the paths led to it; the first, for an environment */
    size_t input;    /* The files of one input, and no others, share this number and the name. */
    /* An image's tag, an environment's --python, or else the path. Never NULL after a scan. */
    char *input_name;
    enum input_kind input_kind;
    enum input_origin origin;
    enum input_error error;
    char *why;               /* the message for `error` */
    struct package *package; /* NULL if not known */
    void *result;            /* set by the visitor; NULL if there is no device code */
    size_t *result_users;    /* NULL unless other files have the same `result` */
    /* A damaged file is as published if its package's checksum holds, so no reinstall helps. */
    bool is_as_published;
    char sha256[SHA256_DIGITS + 1]; /* "" except for a damaged file outside a package */
    /* An image's variables as "NAME=value", which one of its files owns. Otherwise it is NULL. */
    struct words *image_environment;
    bool owns_environment;
    /* Apptainer's --nv mounts the driver without NVIDIA's container toolkit, and its checks. */
    bool in_apptainer;
    struct input_file *prev, *next;
};

/* An image is a machine of its own. Other paths are used together, and with any environment. */
static inline bool input_files_share_machine(const struct input_file *a, const struct input_file *b)
{
    if (a->input_kind == INPUT_IS_IMAGE || b->input_kind == INPUT_IS_IMAGE)
        return a->input == b->input;
    return a->input == b->input || a->input_kind == INPUT_IS_PATH || b->input_kind == INPUT_IS_PATH;
}

/* Returns the value that the file's image gives to a variable, or NULL. */
static inline const char *input_file_variable(const struct input_file *file, const char *name)
{
    const struct words *all = file->image_environment;
    for (size_t i = all ? all->count : 0, length = strlen(name); i--;) {
        if (strncmp(all->items[i], name, length) == 0 && all->items[i][length] == '=')
            return all->items[i] + length + 1;
    }
    return NULL;
}

/* A visitor's functions are called from several threads at once. */
struct file_visitor {
    /*
     * Sets `file->result`, calls input_file_fail, or does neither. `source` is valid only during
     * the call.
     */
    void (*examine)(void *context, struct input_file *file, const struct source *source);
    void (*discard)(void *context, void *result);
    /* Reports `bytes` more of the `total` to be read, which is 0 if unknown. It may be NULL. */
    void (*advance)(void *context, uint64_t bytes, uint64_t total);
    void *context;
};

struct input_file *input_file_create(const char *path, enum input_origin origin);
void input_file_destroy(struct input_file *file, const struct file_visitor *visitor);
void input_files_destroy(struct input_file *files, const struct file_visitor *visitor);

/* Gives `to` the error and the result of `from`. The result lasts until both are destroyed. */
void input_file_share(struct input_file *from, struct input_file *to);

/* Records an error, unless the file already has one. */
__attribute__((format(printf, 3, 4))) void
input_file_fail(struct input_file *file, enum input_error error, const char *format, ...);

/* Records an error with the message `why`, unless `result` is READ_OK. */
void input_file_note_read(struct input_file *file, enum read_result result, const char *why);

/* Records an errno value as an error. E2BIG stands for the entry limit, and ESPIPE for a FIFO. */
void input_file_note_errno(struct input_file *file, int error);

void input_file_set_package(struct input_file *file, const struct package *package);

/* Returns the last part of the path. */
const char *input_file_name(const struct input_file *file);

/* Returns true if a file that is not an archive should go to input_file_examine. */
bool input_file_is_candidate(const struct input_file *file, struct cursor head);

/* Passes the file to the visitor, or records an error if it is not what its name suggests. */
void input_file_examine(struct input_file *file, const struct source *source,
                        const struct file_visitor *visitor);
