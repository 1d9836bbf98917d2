#include "probe/cli/input/input_scan.h"

#include "base/cli/alloc.h"
#include "probe/cli/input/archive.h"
#include "probe/cli/input/folder_walk.h"
#include "probe/cli/owner_index.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

/* Beyond this the disk is the limit, and each thread holds an unpacked image. */
#define THREAD_LIMIT 8

struct job {
    struct finding *file;
    uint64_t size;
    bool folder;             /* stands for a folder in which nothing may be found */
    bool overlaps;           /* some of that folder was reported under an earlier input */
    struct finding *members; /* of an archive */
};

struct work {
    const struct examiner *examiner;
    struct job *jobs;
    size_t count, input;
    uint64_t total;
    atomic_size_t next;
};

static struct job *add_job(struct work *work, const char *path, enum origin origin, uint64_t size)
{
    MUST_GROW(work->jobs, work->count);
    struct job *job = &work->jobs[work->count++];
    *job = (struct job){.file = finding_create(path, origin), .size = size};
    job->file->input = work->input;
    work->total += size;
    return job;
}

static void fail_with(struct finding *file, int error)
{
    if (error == E2BIG)
        finding_fail(file, TROUBLE_UNREADABLE, "it holds more than the limit of %d entries",
                     SURVEY_ENTRY_LIMIT);
    else if (error == ESPIPE)
        finding_fail(file, TROUBLE_UNREADABLE, "it is not a regular file or a folder");
    else
        finding_fail(file, TROUBLE_UNREADABLE, "%s", strerror(error));
}

static void add_walked(void *context, const char *path, uint64_t size, int error)
{
    struct job *job = add_job(context, path, ORIGIN_FOLDER, size);
    if (error)
        fail_with(job->file, error);
}

static void add_input(struct work *work, struct folder_walk *walk, const char *path)
{
    struct stat status = {0};
    int error = stat(path, &status) == 0 ? 0 : errno;
    bool regular = S_ISREG(status.st_mode);
    struct job *job = add_job(work, path, ORIGIN_NAMED, regular ? (uint64_t)status.st_size : 0);
    job->folder = S_ISDIR(status.st_mode);
    size_t index = work->count - 1;
    if (!job->folder && !regular)
        fail_with(job->file, error ? error : ESPIPE);
    if (job->folder && !folder_walk(walk, path, add_walked, work))
        work->jobs[index].overlaps = true;
}

struct reading {
    const struct work *work;
    uint64_t left;
};

static void advance(void *context, uint64_t bytes)
{
    struct reading *reading = context;
    const struct examiner *examiner = reading->work->examiner;
    bytes = bytes < reading->left ? bytes : reading->left;
    reading->left -= bytes;
    if (examiner->advance)
        examiner->advance(examiner->context, bytes, reading->work->total);
}

static void read_file(const struct work *work, struct job *job, const struct source *source)
{
    struct finding *file = job->file;
    struct reading reading = {work, job->size};
    uint8_t buffer[FILETYPE_HEAD_SIZE];
    struct cursor head = source_peek_most(source, 0, sizeof buffer, buffer);
    enum filetype type = filetype_of_head(head);
    if (head.failed)
        fail_with(file, EIO);
    else if ((type == FILE_ZIP || type == FILE_TAR) &&
             (file->origin == ORIGIN_NAMED || filetype_claim(file->path) == CLAIM_PACKAGE))
        job->members = bundle_read(file, source, work->examiner, advance, &reading);
    else if (finding_is_candidate(file, head))
        finding_examine(file, source, work->examiner);
    advance(&reading, reading.left);
}

static void *run_jobs(void *context)
{
    struct work *work = context;
    for (size_t i; (i = atomic_fetch_add(&work->next, 1)) < work->count;) {
        struct job *job = &work->jobs[i];
        struct source source;
        if (job->folder || job->file->trouble)
            continue;
        if (source_open(job->file->path, &source)) {
            read_file(work, job, &source);
            close(source.fd);
        } else {
            fail_with(job->file, errno);
        }
    }
    return NULL;
}

static void run_in_threads(struct work *work)
{
    cpu_set_t cores;
    int wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    pthread_t threads[THREAD_LIMIT - 1];
    size_t started = 0;
    while (started < THREAD_LIMIT - 1 && --wanted > 0 && started + 1 < work->count &&
           pthread_create(&threads[started], NULL, run_jobs, work) == 0)
        started++;
    run_jobs(work);
    while (started)
        pthread_join(threads[--started], NULL);
}

static void find_packages(const struct work *work)
{
    struct records records = {0};
    for (size_t i = 0; i < work->count; i++) {
        const struct finding *file = work->jobs[i].file;
        char *real = file->result || file->trouble ? realpath(file->path, NULL) : NULL;
        if (real) {
            records_want(&records, file->path);
            records_want(&records, real);
        }
        free(real);
    }
    for (size_t i = 0; i < work->count; i++) {
        struct finding *file = work->jobs[i].file;
        struct package package;
        if ((file->result || file->trouble) && records_find_on_disk(&records, file->path, &package))
            finding_set_package(file, &package);
    }
    records_deinit(&records);
}

static int largest_first(const void *left, const void *right)
{
    const struct job *a = left, *b = right;
    return (a->size < b->size) - (a->size > b->size);
}

static int in_output_order(const struct finding *a, const struct finding *b)
{
    return a->input != b->input ? (a->input < b->input ? -1 : 1) : strcmp(a->path, b->path);
}

static void gather(struct work *work, size_t input_count, struct survey *survey)
{
    bool *answered = must(calloc(input_count + 1, sizeof *answered));
    for (size_t i = 0; i < work->count; i++) {
        const struct job *job = &work->jobs[i];
        answered[job->file->input] |=
            job->overlaps || job->members || job->file->result || job->file->trouble;
    }
    for (size_t i = 0; i < work->count; i++) {
        struct finding *file = work->jobs[i].file, *member, *next;
        DL_FOREACH_SAFE(work->jobs[i].members, member, next) {
            member->input = file->input;
            DL_APPEND(survey->findings, member);
        }
        if (file->result || file->trouble ||
            (file->origin == ORIGIN_NAMED && !answered[file->input]))
            DL_APPEND(survey->findings, file);
        else
            finding_destroy(file, work->examiner);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a sorted list is not empty
    DL_SORT(survey->findings, in_output_order);
    free(answered);
}

void survey_init(char *const *paths, size_t count, const struct examiner *examiner,
                 struct survey *ret)
{
    *ret = (struct survey){.examiner = examiner};
    struct work work = {.examiner = examiner};
    struct folder_walk walk = {0};
    for (; work.input < count; work.input++)
        add_input(&work, &walk, paths[work.input]);
    folder_walk_deinit(&walk);
    if (work.count)
        qsort(work.jobs, work.count, sizeof *work.jobs, largest_first);
    run_in_threads(&work);
    find_packages(&work);
    gather(&work, count, ret);
    free(work.jobs);
}

void survey_deinit(struct survey *survey)
{
    struct finding *finding, *next;
    DL_FOREACH_SAFE(survey->findings, finding, next)
        finding_destroy(finding, survey->examiner);
    survey->findings = NULL;
}
