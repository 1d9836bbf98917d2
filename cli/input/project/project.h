/*
 * A project is what the user's files declare: a lock file, a list of requirements, or a bare
 * environment. Its own tool resolves it, on a copy, into a resolution: the set of package files
 * that an install would leave. kimg has no model of dependencies. It asks for a resolution with
 * some changes, and judges what comes out.
 *
 * The Python files of this folder drive the tools, in one child process; model.py says what each
 * kind of project provides. Nothing is built, and only project_apply changes anything. No text that
 * comes from there has a login or a token. All results last until project_deinit.
 */
#pragma once

#include "cli/common/command.h"
#include "cli/common/json_members.h"
#include "cli/common/words.h"
#include "cli/devices/device_list.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* With neither `file` nor `requirements`, `python` or the current folder leads to the project. */
struct project_request {
    const char *file, *python;             /* -r and --python, or NULL */
    const char *platform, *python_version; /* the target as pip spells it, or NULL */
    struct words requirements, extras;
    struct words preferences; /* NAME==VERSION of an environment on another machine */
    struct words sites;       /* the folders of a `python` that cannot be run here */
    const char *shown_python; /* how a command names that Python, or NULL */
    uint64_t budget;          /* the bytes that may be downloaded, or 0 for any */
    bool mends;               /* The project's environment counts too. */
};

enum reply {
    REPLY_OK,
    REPLY_NO_MATCH, /* The indexes have nothing that meets the request. */
    REPLY_REFUSED,  /* A tool, an index, the network or the disk failed. */
    REPLY_OVER_BUDGET,
};

enum package_origin {
    ORIGIN_INDEX,
    ORIGIN_LOCAL,   /* a folder, a repository or an address; it is never looked up in an index */
    ORIGIN_FOREIGN, /* It is installed, and is not the project's. */
};

/* One release or build of a package. model.py's Package describes the members. */
struct package_file {
    json_int_t id;
    const char *name, *version, *build, *url, *sha256, *folder, *file;
    unsigned line;
    const json_t *requires, *brings; /* The second has the indirect ones too, in a resolution. */
    enum package_origin origin;
    bool is_conda, is_source, installed, codeless, built_here, direct;
    bool is_required; /* by another package from an index */
    int side; /* in a list of releases: -1 if it is older than the given one, 1 if newer, or 0 */
};

struct package_files {
    struct package_file *items;
    size_t count;
};

#define EACH_PACKAGE(name, files) \
    EACH_ITEM(const struct package_file, name, (files).items, (files).count)

struct resolution {
    json_int_t id;
    struct package_files packages;
    struct package_files superseded; /* With no changes: those installed in other versions. */
    const char *doubt;               /* why the real steps may produce another set, or "" */
    const json_t *notes;             /* the parts of the project that it leaves out */
};

struct project {
    const char *kind, *path; /* such as "uv project" and "uv.lock"; the path may be "" */
    const char *prefix;      /* its environment, as --python takes it, or "" */
    const char *machine;     /* the target's processor */
    bool is_windows;
    const struct device_list *devices;
    unsigned driver;         /* the CUDA version of the oldest driver, or 0 */
    const char *torch_index; /* the address above PyTorch's cuNNN folders */
    uint64_t budget, downloaded;
    struct words unknown; /* The real files of these cannot be had, so they count as codeless. */
    const char *message;  /* why the last reply was not REPLY_OK */
    const char *trouble;  /* the last failure of an index that a tool went on past, or NULL */

    FILE *python; /* a socket to the child */
    json_t *kept;
    void **blocks;
    size_t block_count;
};

/* Finds the project and resolves it as it is. If that fails, it says why and exits. */
const struct resolution *project_open(const struct project_request *request,
                                      const struct device_list *devices, struct project *ret);
void project_deinit(struct project *project);

/* Has `block` freed with the project, and returns it. */
void *project_own(struct project *project, void *block);

/* Sets the reason for a failure, and returns REPLY_REFUSED. */
__attribute__((format(printf, 2, 3))) enum reply project_refuse(struct project *project,
                                                                const char *format, ...);

/* Returns the reason for the last reply, which was `reply`. */
const char *project_reason(struct project *project, enum reply reply);

/*
 * Calls the method `action` of __main__.py's Session, with the members of json_pack's `format`. The
 * result is NULL unless the reply is REPLY_OK.
 */
enum reply project_ask(struct project *project, const json_t **ret, const char *action,
                       const char *format, ...);

/* Returns a new array of strings. */
json_t *json_of_words(const struct words *words);

/*
 * Resolves with the changes of `base` and then `changes`, an array of model.py's Change. If it
 * `settles` the earlier ones, they may give way.
 */
enum reply project_resolve(struct project *project, const struct resolution *base, bool settles,
                           json_t *changes, const struct resolution **ret);

/* Lists them oldest first. `index` is one of PyTorch's, or "" for the project's own. */
enum reply project_releases(struct project *project, const char *name, const char *version,
                            const char *index, struct package_files *ret);

/* Gives the path of an archive or a folder, which lasts until project_discard. */
enum reply project_fetch(struct project *project, const struct package_file *package,
                         const char **ret);
void project_discard(struct project *project, const struct package_file *package);

/* Carries out a result of "plan". Unless that succeeds, its files are restored at the exit. */
enum reply project_apply(struct project *project, const json_t *plan);

/* Returns NULL if there is none. A conda package and a wheel may have one name. */
const struct package_file *package_files_find(struct package_files files, const char *name,
                                              bool is_conda);

/* Whether an array such as `requires` has the name. */
bool names_have(const json_t *names, const char *name);

/* The options that `kimg check -r` and `kimg fix` share, for getopt_long. */
enum {
    OPTION_PLATFORM = 256,
    OPTION_PYTHON_VERSION,
    OPTION_EXTRA,
    OPTION_MAX_DOWNLOAD,
};

// clang-format off
#define PROJECT_OPTIONS                                                   \
    {"requirement", required_argument, NULL, 'r'},                        \
    {"platform", required_argument, NULL, OPTION_PLATFORM},               \
    {"python-version", required_argument, NULL, OPTION_PYTHON_VERSION},   \
    {"extra", required_argument, NULL, OPTION_EXTRA},                     \
    {"max-download", required_argument, NULL, OPTION_MAX_DOWNLOAD}
// clang-format on

/* Reads a size such as 500MB, 1.5 GiB or 4096. Returns 0 for other text. */
uint64_t size_of_text(const char *text);
/* Returns false if the option is none of them. Exits through command_refuse on a bad value. */
bool project_request_take(struct project_request *request, const struct command *command,
                          int option, const char *value);

/* Adds those that choose the packages, each after a space, as words for a shell. */
void describe_project_options(struct text *out, const struct project_request *request);

void project_request_deinit(struct project_request *request);
