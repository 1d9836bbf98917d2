#include "cli/input/input_job.h"

#include "base/string.h"
#include "cli/common/alloc.h"
#include "cli/input/owner_index.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

/* More threads would only wait for the disk, and each one holds an unpacked image in memory. */
#define THREAD_LIMIT 8

struct job_queue {
    const struct file_visitor *visitor;
    struct input_job **jobs; /* largest first */
    size_t count;
    uint64_t total; /* of their sizes, or 0 if one is not known */
    atomic_size_t next;
};

static void read_archive(struct input_job *job, struct archive_task *task,
                         const struct source *source)
{
    job->is_archive = true;
    job->contents = archive_examine(task, source);
}

/* Other tarballs in a folder may be data sets of any size, so only images are read. */
static void read_if_image(struct input_job *job, struct archive_task *task,
                          const struct source *source, struct cursor head)
{
    enum filetype type = filetype_of_head(head);
    enum tristate is_image = type == FILE_TAR || type == FILE_SQUASHFS
                                 ? archive_begins_as_image(source)
                                 : ANSWER_UNKNOWN;
    job->is_unread_image = is_image == ANSWER_UNKNOWN && archive_has_image_name(job->file->path);
    /* A failed download may leave a web page. PyTorch's checkpoints are often named *.pth.tar. */
    bool is_short = head.size < TAR_BLOCK_SIZE && string_ends(job->file->path, ".tar");
    job->is_broken = type == FILE_TAR || (type == FILE_OTHER && is_short) ||
                     filetype_is_damaged(BY_NAME_HOST, head) || cursor_accept(&head, "<");
    if (is_image == ANSWER_YES)
        read_archive(job, task, source);
}

static void read_file(struct input_job *job, struct archive_task *task, const struct source *source)
{
    struct input_file *file = job->file;
    uint8_t buffer[FILETYPE_HEAD_SIZE];
    struct cursor head = source_peek_most(source, 0, sizeof buffer, buffer);
    enum filetype type = filetype_of_head(head);
    if (head.failed)
        input_file_note_errno(file, EIO);
    else if (filetype_is_archive(type) &&
             (file->origin == INPUT_NAMED || filetype_by_name(file->path) == BY_NAME_PACKAGE))
        read_archive(job, task, source);
    else if (input_file_is_candidate(file, head))
        input_file_examine(file, source, task->visitor);
    else if (job->kind == JOB_FILE_OR_IMAGE)
        read_if_image(job, task, source, head);
}

/* Only a tar file can be read as it arrives. Anything else needs a copy to seek in. */
static void read_standard_input(struct input_job *job, struct archive_task *task)
{
    if (isatty(STDIN_FILENO)) {
        input_file_fail(job->file, INPUT_UNREADABLE,
                        "it is a terminal; pipe a file in, as in `docker save IMAGE | kimg ...`");
        return;
    }
    uint8_t buffer[1 << 16];
    struct source head = source_of_memory(buffer, fread(buffer, 1, FILETYPE_HEAD_SIZE, stdin));
    task->stream = filetype_of_source(&head) == FILE_TAR ? stdin : NULL;
    OPENED_FILE(copy);
    for (size_t size = head.size; !task->stream && size && !job->file->error;
         size = fread(buffer, 1, sizeof buffer, stdin))
        temporary_file_add(&copy, cursor_over(buffer, size), job->file, "it");
    if (ferror(stdin))
        input_file_note_errno(job->file, errno);
    else if (!head.size)
        input_file_fail(job->file, INPUT_UNREADABLE, "it is empty");
    else if (!job->file->error)
        read_file(job, task, task->stream ? &head : &copy);
}

static void run_job(const struct job_queue *queue, struct input_job *job)
{
    struct archive_task task = {job->file, queue->visitor, job->size, queue->total,
                                .size = job->size};
    if (job->kind == JOB_STANDARD_INPUT) {
        task.untold = UINT64_MAX;
        read_standard_input(job, &task);
        return;
    }
    OPENED_FILE(source);
    if (job->kind == JOB_LAYOUT)
        read_archive(job, &task, NULL);
    else if (source_open(job->file->path, &source))
        read_file(job, &task, &source);
    else
        input_file_note_errno(job->file, errno);
    archive_task_advance(&task, task.untold);
}

/* Environments often share files by links. A file's name and origin bear on its result. */
static bool repeats_previous(const struct job_queue *queue, size_t index)
{
    const struct input_job *job = queue->jobs[index], *previous = queue->jobs[index - !!index];
    return index && job->file->origin == INPUT_IN_FOLDER && job->kind == previous->kind &&
           previous->file->origin == INPUT_IN_FOLDER &&
           memcmp(job->identity, previous->identity, sizeof job->identity) == 0 &&
           strcmp(input_file_name(job->file), input_file_name(previous->file)) == 0;
}

static void *run_jobs(void *context)
{
    struct job_queue *queue = context;
    for (size_t i; (i = atomic_fetch_add(&queue->next, 1)) < queue->count;) {
        if (!repeats_previous(queue, i))
            run_job(queue, queue->jobs[i]);
    }
    return NULL;
}

static void run_in_threads(struct job_queue *queue)
{
    cpu_set_t cores;
    int wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    pthread_t threads[THREAD_LIMIT - 1];
    size_t started = 0;
    while (started < THREAD_LIMIT - 1 && --wanted > 0 && started + 1 < queue->count &&
           pthread_create(&threads[started], NULL, run_jobs, queue) == 0)
        started++;
    run_jobs(queue);
    while (started)
        pthread_join(threads[--started], NULL);
}

/* The members of an archive have its path in theirs, so a repeated archive is read again. */
static void finish_repeats(const struct job_queue *queue)
{
    for (size_t i = 1; i < queue->count; i++) {
        struct input_job *job = queue->jobs[i];
        const struct input_job *previous = queue->jobs[i - 1];
        if (!repeats_previous(queue, i))
            continue;
        if (previous->is_archive || previous->is_unread_image || previous->file->sha256)
            run_job(queue, job);
        else
            input_file_share(previous->file, job->file);
    }
}

static bool may_have_package(const struct input_job *job)
{
    return job->kind != JOB_STANDARD_INPUT && (job->file->result || job->file->error);
}

static void find_packages(const struct input_job *jobs, size_t count)
{
    AUTO(owner_index) owners = {0};
    for (size_t i = 0; i < count; i++) {
        const char *path = jobs[i].file->path;
        AUTO_FREE char *real = may_have_package(&jobs[i]) ? realpath(path, NULL) : NULL;
        if (real) {
            owner_index_want(&owners, path);
            owner_index_want(&owners, real);
            owner_index_want_hash(&owners, jobs[i].file);
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct package package;
        if (may_have_package(&jobs[i]) &&
            owner_index_find_on_disk(&owners, jobs[i].file->path, &package))
            input_file_set_package(jobs[i].file, &package);
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct input_job *a = *(struct input_job *const *)left;
    const struct input_job *b = *(struct input_job *const *)right;
    if (a->size != b->size)
        return a->size < b->size ? 1 : -1;
    return memcmp(a->identity, b->identity, sizeof a->identity);
}

void input_jobs_run(struct input_job *jobs, size_t count, const struct file_visitor *visitor)
{
    struct job_queue queue = {.visitor = visitor};
    for (size_t i = 0; i < count; i++) {
        if (!jobs[i].file->error)
            APPEND_OR_EXIT(queue.jobs, queue.count, &jobs[i]);
    }
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    SORT(queue.jobs, queue.count, largest_first);
    bool total_is_known = true;
    for (size_t i = 0; i < queue.count; i++) {
        queue.total += repeats_previous(&queue, i) ? 0 : queue.jobs[i]->size;
        total_is_known &= queue.jobs[i]->kind != JOB_STANDARD_INPUT;
    }
    if (!total_is_known)
        queue.total = 0;
    run_in_threads(&queue);
    finish_repeats(&queue);
    free(queue.jobs);
    find_packages(jobs, count);
}
