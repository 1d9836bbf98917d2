/* A file that was met among the inputs, on disk or inside an archive, and what was made of it. */
#pragma once

#include "probe/code/filetype.h"
#include "probe/package/package.h"

enum origin {
    ORIGIN_NAMED,   /* by the user */
    ORIGIN_FOLDER,  /* below a folder */
    ORIGIN_PACKAGE, /* inside a wheel, a conda package or another archive */
    ORIGIN_IMAGE,   /* in the file system of a container image */
};

enum trouble {
    TROUBLE_NONE,
    TROUBLE_DAMAGED,
    TROUBLE_UNREADABLE, /* missing, forbidden, past a limit, or no kind of input at all */
};

struct finding {
    char *path;   /* "ARCHIVE!MEMBER" inside an archive */
    size_t input; /* which of the user's paths led to it */
    enum origin origin;
    enum trouble trouble;
    char *why;               /* with any trouble */
    struct package *package; /* NULL if not known */
    void *result;            /* the examiner's; NULL if there is no device code */
    struct finding *prev, *next;
};

/* Its functions are called from several threads at once. */
struct examiner {
    /* Sets `finding->result`, or calls finding_fail, or neither. `file` ends with the call. */
    void (*examine)(void *context, struct finding *finding, const struct source *file);
    void (*discard)(void *context, void *result);
    /* Hears of each further `bytes` that are read, of `total` on disk. May be NULL. */
    void (*advance)(void *context, uint64_t bytes, uint64_t total);
    void *context;
};

struct finding *finding_create(const char *path, enum origin origin);
void finding_destroy(struct finding *finding, const struct examiner *examiner);

/* Only the first trouble counts. */
__attribute__((format(printf, 3, 4))) void
finding_fail(struct finding *finding, enum trouble trouble, const char *format, ...);

/* finding_fail for anything but READ_OK. */
void finding_note_read(struct finding *finding, enum read_result result, const char *why);

void finding_set_package(struct finding *finding, const struct package *package);

/* The last part of the path. */
const char *finding_name(const struct finding *finding);

/* Whether a file that is no archive is worth handing to the examiner. */
bool finding_is_candidate(const struct finding *finding, struct cursor head);

/* Hands a candidate to the examiner, or says why it is not what its name claims. */
void finding_examine(struct finding *finding, const struct source *file,
                     const struct examiner *examiner);
