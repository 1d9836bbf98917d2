#include "cli/input/input_scan.h"

#include "base/files.h"
#include "cli/input/archive/archive.h"
#include "cli/input/archive/oci_manifests.h"
#include "cli/input/folder_walk.h"
#include "cli/input/package_records.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

/* More threads would only wait for the disk, and each one holds an unpacked image in memory. */
#define THREAD_LIMIT 8

/* A job is the reading of one file. Jobs share nothing, so that they can run on several threads. */
struct input_job {
    enum {
        JOB_FILE,
        JOB_FILE_OR_IMAGE, /* A file in a folder, which is opened if it is an image tarball. */
        JOB_LAYOUT,
        JOB_STANDARD_INPUT,
    } kind;
    struct input_file *file;
    uint64_t size, identity[2]; /* The identity is the device and the inode. */
    bool repeats;               /* It is the same file as that of the job before it in the queue. */
    bool is_archive;
    bool is_unread_image; /* It is named as an image is, and not even its start can be read. */
    bool is_broken;       /* Nor can it be sound data in some other format. */
    struct archive_contents contents;
};

/* This is what one path leads to, or all the paths of one environment. */
struct planned_input {
    struct input_group *group;
    size_t argument; /* the index of its first path */
    struct input_job *jobs;
    size_t job_count;
    bool overlaps; /* Some of it is reported under an earlier input. */
};

struct scan_plan {
    const struct file_visitor *visitor;
    struct folder_walk walk;
    struct planned_input *inputs;
    size_t input_count;
    bool has_standard_input;
    struct input_job **queue; /* largest first */
    size_t queue_length;
    atomic_size_t next_job;
    uint64_t total; /* of the jobs' sizes, or 0 if one is not known */
};

static struct input_job *add_job(struct scan_plan *plan, const char *path, enum input_origin origin)
{
    struct planned_input *input = &plan->inputs[plan->input_count - 1];
    APPEND_OR_EXIT(input->jobs, input->job_count,
                   (struct input_job){.file = input_file_create(path, origin)});
    return &input->jobs[input->job_count - 1];
}

static void add_size(void *total, UNUSED const char *path, const struct stat *status, int error)
{
    *(uint64_t *)total += error ? 0 : (uint64_t)status->st_size;
}

static void describe_job(struct input_job *job, const struct stat *status, int error)
{
    if (error) {
        input_file_note_errno(job->file, error);
        return;
    }
    job->identity[0] = status->st_dev;
    job->identity[1] = status->st_ino;
    if (S_ISDIR(status->st_mode)) {
        AUTO(folder_walk) walk = {add_size, .context = &job->size};
        job->kind = JOB_LAYOUT;
        folder_walk(&walk, job->file->path);
    } else {
        job->size = (uint64_t)status->st_size;
    }
}

static void add_walked(void *context, const char *path, const struct stat *status, int error)
{
    struct scan_plan *plan = context;
    bool opens_images = plan->walk.is_leaf;
    /* Links that lead nowhere are usual among libraries, but not among packages and images. */
    if (error == ENOENT && filetype_by_name(path) != BY_NAME_PACKAGE &&
        !(opens_images && archive_has_image_name(path)))
        return;
    struct input_job *job = add_job(plan, path, INPUT_IN_FOLDER);
    job->kind = opens_images ? JOB_FILE_OR_IMAGE : JOB_FILE;
    describe_job(job, status, error);
}

static void add_standard_input(struct scan_plan *plan)
{
    struct input_job *job = add_job(plan, STANDARD_INPUT_NAME, INPUT_NAMED);
    job->kind = JOB_STANDARD_INPUT;
    if (plan->has_standard_input)
        input_file_fail(job->file, INPUT_UNREADABLE, "it can be read only once");
    plan->has_standard_input = true;
}

static void add_path(struct scan_plan *plan, const char *path)
{
    struct stat status;
    int error = stat(path, &status) == 0 ? 0 : errno;
    if (!error && S_ISDIR(status.st_mode))
        plan->inputs[plan->input_count - 1].overlaps |= !folder_walk(&plan->walk, path);
    else
        describe_job(add_job(plan, path, INPUT_NAMED), &status,
                     error || S_ISREG(status.st_mode) ? error : ESPIPE);
}

static void begin_input(struct scan_plan *plan, size_t argument, enum input_kind kind,
                        const char *name)
{
    struct planned_input input = {input_group_create(kind, name), .argument = argument};
    APPEND_OR_EXIT(plan->inputs, plan->input_count, input);
    plan->walk.input_number++;
    plan->walk.walks_all = kind == INPUT_IS_ENVIRONMENT;
}

static void add_argument(struct scan_plan *plan, const struct inputs *given, size_t index)
{
    const char *path = given->paths[index];
    const char *environment = given->environments ? given->environments[index] : NULL;
    const char *previous = environment && index ? given->environments[index - 1] : NULL;
    bool typed = given->environments && !environment;
    bool piped = typed && strcmp(path, "-") == 0;
    if (!environment)
        begin_input(plan, index, INPUT_IS_PATH, piped ? STANDARD_INPUT_NAME : path);
    else if (!previous || strcmp(previous, environment) != 0)
        begin_input(plan, index, INPUT_IS_ENVIRONMENT, environment);
    /* An image that merely lies in an environment is no part of it. */
    plan->walk.is_leaf = typed ? oci_folder_is_layout : NULL;
    if (piped)
        add_standard_input(plan);
    else
        add_path(plan, path);
}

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

static void run_job(const struct scan_plan *plan, struct input_job *job)
{
    if (job->file->error)
        return;
    struct archive_task task = {job->file, plan->visitor, job->size, plan->total,
                                .size = job->size};
    if (job->kind == JOB_STANDARD_INPUT) {
        task.bytes_left = UINT64_MAX;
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
    archive_task_advance(&task, task.bytes_left);
}

static void *run_queue(void *context)
{
    struct scan_plan *plan = context;
    for (size_t i; (i = atomic_fetch_add(&plan->next_job, 1)) < plan->queue_length;) {
        if (!plan->queue[i]->repeats)
            run_job(plan, plan->queue[i]);
    }
    return NULL;
}

static void run_in_threads(struct scan_plan *plan)
{
    cpu_set_t cores;
    int wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    pthread_t threads[THREAD_LIMIT - 1];
    size_t started = 0;
    while (started < THREAD_LIMIT - 1 && --wanted > 0 && started + 1 < plan->queue_length &&
           pthread_create(&threads[started], NULL, run_queue, plan) == 0)
        started++;
    run_queue(plan);
    while (started)
        pthread_join(threads[--started], NULL);
}

static int largest_first(const void *left, const void *right)
{
    const struct input_job *a = *(struct input_job *const *)left;
    const struct input_job *b = *(struct input_job *const *)right;
    if (a->size != b->size)
        return a->size < b->size ? 1 : -1;
    return memcmp(a->identity, b->identity, sizeof a->identity);
}

/* Environments often share files by links. A file's name and origin bear on its result. */
static bool is_same_job(const struct input_job *a, const struct input_job *b)
{
    return a->file->origin == INPUT_IN_FOLDER && b->file->origin == INPUT_IN_FOLDER &&
           a->kind == b->kind && memcmp(a->identity, b->identity, sizeof a->identity) == 0 &&
           strcmp(input_file_name(a->file), input_file_name(b->file)) == 0;
}

static void run_jobs(struct scan_plan *plan)
{
    EACH_ITEM(const struct planned_input, input, plan->inputs, plan->input_count) {
        EACH_ITEM(struct input_job, job, input->jobs, input->job_count)
            APPEND_OR_EXIT(plan->queue, plan->queue_length, job);
    }
    struct input_job **queue = plan->queue;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    SORT(queue, plan->queue_length, largest_first);
    for (size_t i = 0; i < plan->queue_length; i++) {
        queue[i]->repeats = i && is_same_job(queue[i - 1], queue[i]);
        plan->total += queue[i]->repeats || plan->has_standard_input ? 0 : queue[i]->size;
    }
    run_in_threads(plan);
    for (size_t i = 1; i < plan->queue_length; i++) {
        /* The members of an archive have its path in theirs, so a repeated one is read again. */
        if (queue[i]->repeats && (queue[i - 1]->is_archive || queue[i - 1]->is_unread_image))
            run_job(plan, queue[i]);
        else if (queue[i]->repeats)
            input_file_share(queue[i - 1]->file, queue[i]->file);
    }
}

/* The list lasts until the files move to their groups. */
static struct input_file *files_found_on_disk(const struct scan_plan *plan)
{
    struct input_file *files = NULL;
    EACH_ITEM(struct input_job *const, job, plan->queue, plan->queue_length) {
        if ((*job)->kind != JOB_STANDARD_INPUT && ((*job)->file->result || (*job)->file->error))
            DL_APPEND(files, (*job)->file);
    }
    return files;
}

static bool lacks(UNUSED void *context, const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

/* Packages bring broken archives for their tests, and the user can do nothing about those. */
static bool is_installed(const char *path)
{
    AUTO_FREE char *given = or_exit(path_folder(path));
    AUTO_FREE char *folder = realpath(given, NULL);
    for (; folder && *folder; *strrchr(folder, '/') = 0) {
        if (string_matches_any("*-packages */lib/python[23]*", folder) ||
            path_exists(folder, "pyvenv.cfg") || path_exists(folder, "conda-meta"))
            return true;
    }
    return false;
}

/* Moves the files of the input's jobs to its group, and returns it followed by its images. */
static struct input_group *gather(const struct planned_input *input,
                                  struct package_records *records, struct input_scan *scan)
{
    struct input_group *own = input->group, *groups = NULL;
    DL_APPEND(groups, own);
    EACH_ITEM(const struct input_job, job, input->jobs, input->job_count)
        DL_CONCAT(groups, job->contents.images);
    bool has_images = own->next;
    EACH_ITEM(const struct input_job, job, input->jobs, input->job_count) {
        struct input_file *file = job->file;
        /* This is what a failed `docker save`, download or checkout leaves. */
        if (job->is_unread_image && (has_images || (job->is_broken && !is_installed(file->path))))
            input_file_fail(file, INPUT_DAMAGED,
                            "it is empty, cut off, a Git LFS pointer or of an unknown format");
        if (file->origin == INPUT_IN_FOLDER)
            package_records_add(records, file->path, NULL);
        DL_CONCAT(own->files, job->contents.files);
        if (file->result || (file->error && !job->contents.images))
            DL_APPEND(own->files, file);
        else if (string_matches_any("*.whl *.conda *.tar.bz2", file->path))
            DL_APPEND(scan->packages, file);
        else
            input_file_destroy(file, scan->visitor);
    }
    package_records_add_missing(records, lacks, NULL, &own->files);
    if (!own->files && !has_images && !input->overlaps)
        input_group_add_self(own);
    for (const struct input_group *group = groups; group; group = group->next) {
        for (struct input_file *file = group->files; file; file = file->next)
            file->argument = input->argument;
    }
    return groups;
}

void input_scan_init(struct inputs given, const struct file_visitor *visitor,
                     struct input_scan *ret)
{
    struct scan_plan plan = {visitor, .walk = {add_walked, .context = &plan}};
    *ret = (struct input_scan){.visitor = visitor};
    for (size_t i = 0; i < given.count; i++)
        add_argument(&plan, &given, i);
    folder_walk_deinit(&plan.walk);
    run_jobs(&plan);
    AUTO(package_records) records;
    package_records_init("", files_found_on_disk(&plan), &records);
    package_records_set_owners(&records);
    struct input_group *groups = NULL;
    EACH_ITEM(const struct planned_input, input, plan.inputs, plan.input_count) {
        struct input_group *more = gather(input, &records, ret);
        DL_CONCAT(groups, more);
        free(input->jobs);
    }
    ret->files = input_groups_dissolve(groups);
    free(plan.inputs);
    free(plan.queue);
}

void input_scan_deinit(struct input_scan *scan)
{
    input_files_destroy(scan->files, scan->visitor);
    input_files_destroy(scan->packages, scan->visitor);
    scan->files = scan->packages = NULL;
}
