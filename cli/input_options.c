#include "cli/input_options.h"

#include "base/cli/alloc.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    QUIET_MS = 500,
    REDRAW_MS = 100,
    KEPT_HEAP = 32 << 20,
};

#define MARK "kimg:"

/* Runs on Python 2.7 and up. Start-up hooks may print too, hence the mark on each path. */
static const char ask_python[] =
    "import sys\n"
    "if sys.path[:1] == ['']: del sys.path[0]\n"
    "import glob, json, os\n"
    "try: from urllib.parse import unquote\n"
    "except ImportError: from urllib import unquote\n"
    "paths = [p for p in sys.path if os.path.exists(p)]\n"
    "for p in list(paths):\n"
    "    for name in glob.glob(os.path.join(p, '*.dist-info', 'direct_url.json')):\n"
    "        try: origin = json.load(open(name))\n"
    "        except ValueError: continue\n"
    "        if origin.get('dir_info', {}).get('editable'):\n"
    "            paths.append(unquote(origin['url'][len('file://'):]))\n"
    "if os.path.isdir(os.path.join(sys.prefix, 'conda-meta')):\n"
    "    paths.append(os.path.join(sys.prefix, 'lib'))\n"
    "out = getattr(sys.stdout, 'buffer', sys.stdout)\n"
    "for p in filter(os.path.exists, paths):\n"
    "    if 'site-packages' in p or p != os.path.dirname(os.__file__):\n"
    "        out.write(b'\\0" MARK "' + getattr(os, 'fsencode', str)(p) + b'\\0')\n";

static void add(struct inputs *inputs, const char *path, bool implied)
{
    GROW_OR_EXIT(inputs->paths, inputs->count);
    GROW_OR_EXIT(inputs->implied, inputs->count);
    inputs->paths[inputs->count] = or_exit(strdup(path));
    inputs->implied[inputs->count++] = implied;
}

void inputs_add(struct inputs *inputs, const char *path)
{
    add(inputs, path, false);
}

void inputs_add_implied(struct inputs *inputs, const char *path)
{
    add(inputs, path, true);
}

static int spawn_python(char *program, pid_t *pid_ret, FILE **output_ret)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    char *arguments[] = {program, "-c", (char *)ask_python, NULL};
    int error = posix_spawnp(pid_ret, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    *output_ret = or_exit(fdopen(ends[0], "r"));
    return error;
}

void inputs_add_python(struct inputs *inputs, const struct command *command, const char *python)
{
    bool folder = path_exists(python, "bin/python");
    char *program = or_exit(string_printf("%s%s", python, folder ? "/bin/python" : ""));
    pid_t pid = 0;
    FILE *output = NULL;
    int error = spawn_python(program, &pid, &output);
    free(program);
    if (error || !output)
        command_refuse(command, "--python %s: cannot run it: %s", python, strerror(error));
    size_t before = inputs->count, room = 0;
    char *line = NULL;
    while (getdelim(&line, &room, 0, output) > 0) {
        if (string_starts(line, MARK))
            add(inputs, line + strlen(MARK), true);
    }
    free(line);
    fclose(output);
    int status;
    if (waitpid(pid, &status, 0) != pid || status != 0 || inputs->count == before)
        command_refuse(command, "--python %s: it did not answer as a Python does", python);
}

void inputs_deinit(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        free(inputs->paths[i]);
    free(inputs->paths);
    free(inputs->implied);
}

static struct {
    pthread_mutex_t lock;
    uint64_t done, next_ms;
    bool drawn;
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void advance(void *context, uint64_t bytes, uint64_t total)
{
    (void)context;
    pthread_mutex_lock(&progress.lock);
    progress.done += bytes;
    if (now_ms() >= progress.next_ms && total) {
        fprintf(stderr, "\rkimg: reading, %d%% of %.0f MB\033[K",
                (int)(100.0 * (double)progress.done / (double)total), (double)total / 1e6);
        progress.next_ms = now_ms() + REDRAW_MS;
        progress.drawn = true;
    }
    pthread_mutex_unlock(&progress.lock);
}

void (*inputs_begin(void))(void *context, uint64_t bytes, uint64_t total)
{
    /* libarchive gives no name at all for one that the locale cannot hold. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* Images are unpacked one after another: fresh pages for each would double the time. */
    mallopt(M_MMAP_THRESHOLD, KEPT_HEAP);
    mallopt(M_TRIM_THRESHOLD, 2 * KEPT_HEAP);
    progress.next_ms = now_ms() + QUIET_MS;
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0) ? advance : NULL;
}

void inputs_end(const struct inputs *inputs, const struct input_scan *scan)
{
    if (progress.drawn)
        fputs("\r\033[K", stderr);
    bool said = false;
    for (const struct input_file *file = scan->files; file; file = file->next) {
        if (file->error)
            command_complain("%s: %s", file->path, file->why);
        else if (!file->result && !inputs->implied[file->input])
            command_complain("%s: no CUDA device code was found in it", file->path);
        said |= file->error || file->result || !inputs->implied[file->input];
    }
    if (!said)
        command_complain("no CUDA device code was found in that Python's packages");
}
