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
    struct input_file *file;
    uint64_t size;
    bool folder;                /* stands for a folder in which nothing may be found */
    bool overlaps;              /* some of that folder was reported under an earlier input */
    struct input_file *members; /* of an archive */
};

struct work {
    const struct file_visitor *visitor;
    struct job *jobs;
    size_t count, input;
    uint64_t total;
    atomic_size_t next;
};

static struct job *add_job(struct work *work, const char *path, enum input_origin origin,
                           uint64_t size)
{
    GROW_OR_EXIT(work->jobs, work->count);
    struct job *job = &work->jobs[work->count++];
    *job = (struct job){.file = input_file_create(path, origin), .size = size};
    job->file->input = work->input;
    work->total += size;
    return job;
}

static void fail_with(struct input_file *file, int error)
{
    if (error == E2BIG)
        input_file_fail(file, INPUT_UNREADABLE, "it holds more than the limit of %d entries",
                        INPUT_ENTRY_LIMIT);
    else if (error == ESPIPE)
        input_file_fail(file, INPUT_UNREADABLE, "it is not a regular file or a folder");
    else
        input_file_fail(file, INPUT_UNREADABLE, "%s", strerror(error));
}

static void add_walked(void *context, const char *path, uint64_t size, int error)
{
    struct job *job = add_job(context, path, INPUT_IN_FOLDER, size);
    if (error)
        fail_with(job->file, error);
}

static void add_input(struct work *work, struct folder_walk *walk, const char *path)
{
    struct stat status = {0};
    int error = stat(path, &status) == 0 ? 0 : errno;
    bool regular = S_ISREG(status.st_mode);
    struct job *job = add_job(work, path, INPUT_NAMED, regular ? (uint64_t)status.st_size : 0);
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
    const struct file_visitor *visitor = reading->work->visitor;
    bytes = bytes < reading->left ? bytes : reading->left;
    reading->left -= bytes;
    if (visitor->advance)
        visitor->advance(visitor->context, bytes, reading->work->total);
}

static void read_file(const struct work *work, struct job *job, const struct source *source)
{
    struct input_file *file = job->file;
    struct reading reading = {work, job->size};
    uint8_t buffer[FILETYPE_HEAD_SIZE];
    struct cursor head = source_peek_most(source, 0, sizeof buffer, buffer);
    enum filetype type = filetype_of_head(head);
    if (head.failed)
        fail_with(file, EIO);
    else if ((type == FILE_ZIP || type == FILE_TAR) &&
             (file->origin == INPUT_NAMED || filetype_claim(file->path) == CLAIM_PACKAGE))
        job->members = bundle_read(file, source, work->visitor, advance, &reading);
    else if (input_file_is_candidate(file, head))
        input_file_examine(file, source, work->visitor);
    advance(&reading, reading.left);
}

static void *run_jobs(void *context)
{
    struct work *work = context;
    for (size_t i; (i = atomic_fetch_add(&work->next, 1)) < work->count;) {
        struct job *job = &work->jobs[i];
        struct source source;
        if (job->folder || job->file->error)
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
        const struct input_file *file = work->jobs[i].file;
        char *real = file->result || file->error ? realpath(file->path, NULL) : NULL;
        if (real) {
            records_want(&records, file->path);
            records_want(&records, real);
        }
        free(real);
    }
    for (size_t i = 0; i < work->count; i++) {
        struct input_file *file = work->jobs[i].file;
        struct package package;
        if ((file->result || file->error) && records_find_on_disk(&records, file->path, &package))
            input_file_set_package(file, &package);
    }
    records_deinit(&records);
}

static int largest_first(const void *left, const void *right)
{
    const struct job *a = left, *b = right;
    return (a->size < b->size) - (a->size > b->size);
}

static int in_output_order(const struct input_file *a, const struct input_file *b)
{
    return a->input != b->input ? (a->input < b->input ? -1 : 1) : strcmp(a->path, b->path);
}

static void gather(struct work *work, size_t input_count, struct input_scan *scan)
{
    bool *answered = or_exit(calloc(input_count + 1, sizeof *answered));
    for (size_t i = 0; i < work->count; i++) {
        const struct job *job = &work->jobs[i];
        answered[job->file->input] |=
            job->overlaps || job->members || job->file->result || job->file->error;
    }
    for (size_t i = 0; i < work->count; i++) {
        struct input_file *file = work->jobs[i].file, *member, *next;
        DL_FOREACH_SAFE(work->jobs[i].members, member, next) {
            member->input = file->input;
            DL_APPEND(scan->files, member);
        }
        if (file->result || file->error || (file->origin == INPUT_NAMED && !answered[file->input]))
            DL_APPEND(scan->files, file);
        else
            input_file_destroy(file, work->visitor);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a sorted list is not empty
    DL_SORT(scan->files, in_output_order);
    free(answered);
}

void input_scan_init(char *const *paths, size_t count, const struct file_visitor *visitor,
                     struct input_scan *ret)
{
    *ret = (struct input_scan){.visitor = visitor};
    struct work work = {.visitor = visitor};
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

void input_scan_deinit(struct input_scan *scan)
{
    struct input_file *input_file, *next;
    DL_FOREACH_SAFE(scan->files, input_file, next)
        input_file_destroy(input_file, scan->visitor);
    scan->files = NULL;
}
