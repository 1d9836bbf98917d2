#include "probe/cli/python_paths.h"

#include "base/cli/alloc.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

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

int python_each_path(const char *python, void (*visit)(void *context, const char *path),
                     void *context)
{
    bool folder = path_exists(python, "bin/python");
    char *program = or_exit(string_printf("%s%s", python, folder ? "/bin/python" : ""));
    pid_t pid = 0;
    FILE *output = NULL;
    int error = spawn_python(program, &pid, &output);
    free(program);
    if (error || !output)
        return error;
    size_t count = 0, room = 0;
    char *line = NULL;
    while (getdelim(&line, &room, 0, output) > 0) {
        if (string_starts(line, MARK)) {
            visit(context, line + strlen(MARK));
            count++;
        }
    }
    free(line);
    fclose(output);
    int status;
    return waitpid(pid, &status, 0) == pid && status == 0 && count ? 0 : -1;
}
