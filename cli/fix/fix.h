/*
 * `kimg fix` has the project resolved, and judges the files that come out. For each package that
 * fails it proposes one change after another, and has each resolved before anything is downloaded.
 * It keeps the first change under which all that moves fits. The answer is verified only if the
 * last resolution, which the printed steps produce, passes `kimg check` as a whole.
 *
 * faults.c finds the faults and concludes, and search.c seeks the fix for one of them. Everything
 * in an answer is borrowed from its project.
 */
#pragma once

#include "cli/check/project/summary_store.h"
#include "cli/common/ci_report.h"
#include "cli/fix/rules/package_fit.h"
#include "cli/input/bug_report/bug_report.h"

struct fix_request {
    const struct command *command; /* whose usage an error shows */
    struct device_list devices;
    struct project_request project;
    struct words first; /* the packages to judge first, in this order */
    bool alternatives, apply;
    enum format format;
    const char *from; /* the file of `report`, or NULL */
    struct bug_report report;
    char **arguments; /* the program's own, for a command that ends in --apply */
};

/* A candidate is a release that was tried in the place of a failing one. */
struct candidate {
    const struct package_file *package;
    struct package_fit fit;
    bool downloaded;      /* by this run */
    const char *obstacle; /* why it is no fix although it fits, or NULL */
};

/* A solution is a resolution without the fault. */
struct solution {
    const struct resolution *resolution;
    const struct package_file *release; /* in the place of the failing one, or NULL */
    struct package_fit fit;
    bool is_judged;     /* All that moves was judged, and fits. */
    const json_t *plan; /* the steps, as `plan` in __main__.py gives them */
    struct words brings, notes;
};

struct fault {
    const char *name, *version;
    const struct package_file *package; /* NULL for a file that belongs to none */
    const struct resolution *found_in;
    struct package_fit fit;
    const char *remedy; /* the row of `kimg check`, if no other release is to be sought */
    struct words also;  /* other failing packages that it stands for */

    struct candidate *candidates;
    size_t candidate_count;
    size_t offered, ruled_out; /* releases in the index, and those that the tables exclude */
    size_t conflicts;          /* releases that could not be resolved */
    const char *conflict;      /* why the first of them could not */
    const char *trouble;       /* why the search was cut short, or which index failed; or NULL */

    struct solution *solutions; /* The first is the fix. */
    size_t solution_count;
    const char *source_build; /* a command, or NULL */
};

struct fix_answer {
    const struct fix_request *request;
    struct project project;
    struct summary_store store;
    const struct resolution *resolution; /* with every fix so far */
    struct words supplied; /* the packages for which missing libraries have been sought */
    const char *stop;      /* why nothing more can be downloaded, or NULL */

    struct fault *faults;
    size_t fault_count;
    const json_t *plan;    /* for all of the fixes, or NULL */
    struct words doubts;   /* what keeps the answer from being verified */
    struct words notes;    /* what the answer takes for granted */
    struct words rebuilds; /* commands for the extensions of packages that move */
    bool found_code, has_warnings, verified;
};

/* faults.c defines these. The first says why and exits if the project cannot be resolved at all. */
void fix_open(const struct fix_request *request, struct fix_answer *ret);
void fix_search(struct fix_answer *answer);
void fix_answer_deinit(struct fix_answer *answer);
enum status fix_status(const struct fix_answer *answer);

/* Carries out the plan, says how that went, and returns the status. */
enum status fix_apply(struct fix_answer *answer, struct text *out);

/* search.c defines this. It adds solutions to the fault, starting from `answer->resolution`. */
void fix_seek(struct fix_answer *answer, struct fault *fault);

/* The same for a package whose row lacks CUDA's libraries. Returns NULL if no extra brings them. */
const struct resolution *fix_seek_libraries(struct fix_answer *answer,
                                            const struct package_file *package,
                                            const struct check_row *row);

/* judging.c defines these. Returns the packages in the order of judging, for the caller to free. */
const struct package_file **packages_in_order(const struct fix_answer *answer,
                                              struct package_files packages);

/* Judges one package alone. Returns false, and sets `stop`, if its file cannot be had. */
bool judge_package(struct fix_answer *answer, const struct package_file *package,
                   struct package_fit *ret, bool *downloaded_ret);

/* Judges those that are ready, together. */
void judge_packages(struct fix_answer *answer, struct package_files packages, bool is_partial,
                    struct package_check *ret);

/* Returns the one in `packages` that has the same name as `package`, or NULL. */
const struct package_file *counterpart_of(const struct package_file *package,
                                          struct package_files packages);

/* Whether `packages` lacks this very file. */
bool package_is_new(const struct package_file *package, struct package_files packages);

/* fix_commands.c defines these. The first two add one line without its end. */
void describe_plan_steps(struct text *out, const struct project *project, const json_t *plan);

/* The same, but if the answer's plan has edits, it gives the command that makes them too. */
void describe_plan_command(struct text *out, const struct fix_answer *answer);

/* Returns NULL if the package has no source, or no toolkit can build it for these GPUs. */
const char *rebuild_command(struct fix_answer *answer, const struct package_file *package);

/* fix_text.c and fix_json.c define these. The text ends with the command. */
void fix_text(struct text *out, const struct fix_answer *answer);
void fix_json(struct text *out, const struct fix_answer *answer, bool applied);

/* Adds why a candidate with code for the GPU is no fix, or nothing. */
void describe_obstacle(struct text *out, const struct candidate *candidate);

/*
 * from_report.c defines these, for --from. A bug report is one more way to state a machine and its
 * packages. The text gives only names and versions, which are looked up in this machine's own
 * indexes. The suspect packages are judged first, and the others only if none of those fails.
 *
 * The first completes the request from the report; what the request and `drivers` have already
 * stands. If a fact is open, it prints the question and exits.
 */
void fix_read_report(struct fix_request *request, const struct driver_list *drivers);

/* Works like fix_search, but asks for, or doubts, whatever the report does not show. */
void fix_search_report(struct fix_request *request, struct fix_answer *answer);

/* Adds the report's facts and then the answer, as text or as a reply in Markdown. */
void fix_report_text(struct text *out, const struct fix_request *request,
                     const struct fix_answer *answer);
