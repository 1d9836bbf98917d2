#include "cli/input/project/project.h"

#include "base/files.h"
#include "base/io.h"
#include "cli/common/alloc.h"
#include "cli/common/workspace.h"
#include "cli/input/project/conda_yaml.h"
#include "cli/input/scripts.h"
#include "policy/tables/releases.h"
#include "probe/package/package_name.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#define TORCH_INDEX "https://download.pytorch.org/whl"

json_t *json_of_words(const struct words *words)
{
    json_t *array = or_exit(json_array());
    for (size_t i = 0; i < words->count; i++)
        json_array_append_new(array, json_string_nocheck(words->items[i]));
    return array;
}

void *project_own(struct project *project, void *block)
{
    APPEND_OR_EXIT(project->blocks, project->block_count, or_exit(block));
    return block;
}

enum reply project_refuse(struct project *project, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message;
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    project->message = project_own(project, length < 0 ? NULL : message);
    return REPLY_REFUSED;
}

const char *project_reason(struct project *project, enum reply reply)
{
    if (reply == REPLY_OVER_BUDGET) {
        bool is_large = project->budget >= 1000000000;
        project_refuse(project,
                       "the next download would pass --max-download (%.3g %s); another run goes on "
                       "from here",
                       (double)project->budget / (is_large ? 1e9 : 1e6), is_large ? "GB" : "MB");
    }
    return project->message;
}

/* It frees the message. Returns false if that holds a string which is not UTF-8. */
static bool send_line(const struct project *project, json_t *message)
{
    AUTO_FREE char *text = json_dumps(message, JSON_ENSURE_ASCII);
    json_decref(message);
    if (text && write_quietly(fileno(project->python), text, strlen(text)) == 0)
        write_quietly(fileno(project->python), "\n", 1);
    return text != NULL;
}

static enum reply receive(struct project *project, const json_t **ret)
{
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    json_t *reply = getline(&line, &room, project->python) > 0 ? json_loads(line, 0, NULL) : NULL;
    *ret = json_object_get(reply, "result");
    if (!reply)
        return project_refuse(project, "Python gave no answer; it has to be 3.7 or later");
    json_array_append_new(project->kept, reply);
    const json_t *yaml = json_object_get(reply, "yaml");
    if (yaml) {
        send_line(project, yaml_nodes_of(json_string_value(yaml), json_string_length(yaml)));
        return receive(project, ret);
    }
    project->downloaded = (uint64_t)json_number_of(reply, "downloaded");
    project->message = json_text_of(reply, "message");
    const char *trouble = json_text_at(json_object_get(reply, "troubles"), 0);
    project->trouble = *trouble ? trouble : project->trouble;
    const char *failure = json_text_of(reply, "failure");
    return !*failure                          ? REPLY_OK
           : strcmp(failure, "no-match") == 0 ? REPLY_NO_MATCH
           : strcmp(failure, "budget") == 0   ? REPLY_OVER_BUDGET
                                              : REPLY_REFUSED;
}

enum reply project_ask(struct project *project, const json_t **ret, const char *action,
                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *request = json_vpack_ex(NULL, 0, format, arguments);
    va_end(arguments);
    json_object_set_new(request, "action", json_string(action));
    *ret = NULL;
    if (!send_line(project, request))
        return project_refuse(project, "a requirement or a path is not UTF-8");
    return receive(project, ret);
}

/* Returns 0 or an errno value. */
static int write_scripts(const char *folder)
{
    for (const struct script *script = scripts; script->name; script++) {
        AUTO_FREE char *path = or_exit(string_printf("%s/%s", folder, script->name));
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0)
            return errno;
        int error = write_quietly(fd, script->text, strlen(script->text));
        close(fd);
        if (error)
            return error;
    }
    return 0;
}

/* Any Python will do, but the environment's own has the pip that installs there. */
static int start_python(const struct project_request *request, char *folder, int socket)
{
    const char *places[] = {request->sites.count ? NULL : request->python, getenv("VIRTUAL_ENV"),
                            "python3", request->mends ? ".venv" : NULL, getenv("CONDA_PREFIX")};
    int error = ENOENT;
    for (size_t i = 0; error && i < sizeof places / sizeof *places; i++) {
        if (!places[i] || !*places[i])
            continue;
        const char *below = path_exists(places[i], "bin/python") ? "/bin/python" : "";
        AUTO_FREE char *program = or_exit(string_printf("%s%s", places[i], below));
        /* -I and -S keep out all code but the standard library's, such as that of .pth files. */
        char *arguments[] = {program, "-ISB", folder, NULL};
        struct spawn_request spawn = {arguments, environ, .search_path = true,
                                      .fds = {[STDIN_FILENO] = socket, [STDOUT_FILENO] = socket}};
        error = workspace_start(&spawn);
    }
    return error;
}

static enum reply start(const struct project_request *request, struct project *project)
{
    const char *folder = workspace_open();
    int error = folder ? write_scripts(folder) : errno, ends[2];
    if (error)
        return project_refuse(project, "cannot write temporary files (see TMPDIR): %s",
                              strerror(error));
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return project_refuse(project, "cannot make a socket: %s", strerror(errno));
    error = start_python(request, (char *)folder, ends[1]);
    close(ends[1]);
    project->python = or_exit(fdopen(ends[0], "r"));
    const json_t *greeting;
    return error ? project_refuse(project, "cannot run python3, which reads projects: %s",
                                  strerror(error))
                 : receive(project, &greeting);
}

static enum reply find(const struct project_request *request, struct project *project)
{
    const char *mirror = getenv("KIMG_TORCH_INDEX");
    const json_t *found;
    enum reply reply = project_ask(
        project, &found, "open", "{ss ss ss ss so so so so ss sI ss sb ss}", "file",
        request->file ?: "", "python", request->python ?: "", "platform", request->platform ?: "",
        "python_version", request->python_version ?: "", "requirements",
        json_of_words(&request->requirements), "extras", json_of_words(&request->extras),
        "preferences", json_of_words(&request->preferences), "sites",
        json_of_words(&request->sites), "shown_python", request->shown_python ?: "", "budget",
        (json_int_t)(request->budget ?: INT64_MAX), "driver",
        version_label(project->driver ?: release_newest()->cuda).text, "mends", request->mends,
        "torch_index", mirror && *mirror ? mirror : TORCH_INDEX);
    project->kind = json_text_of(found, "kind");
    project->path = json_text_of(found, "path");
    project->prefix = json_text_of(found, "prefix");
    project->machine = json_text_of(found, "machine");
    project->is_windows = strcmp(json_text_of(found, "system"), "windows") == 0;
    project->torch_index = json_text_of(found, "torch_index");
    return reply;
}

const struct resolution *project_open(const struct project_request *request,
                                      const struct device_list *devices, struct project *ret)
{
    *ret = (struct project){
        .devices = devices, .budget = request->budget, .kept = or_exit(json_array())};
    EACH_ITEM(const struct device, it, devices->devices, devices->count) {
        if (it->driver && (!ret->driver || it->driver < ret->driver))
            ret->driver = it->driver;
    }
    enum reply reply = start(request, ret) ?: find(request, ret);
    if (reply != REPLY_OK) {
        command_complain("%s", project_reason(ret, reply));
        exit(STATUS_UNKNOWN);
    }
    const struct resolution *resolution;
    reply = project_resolve(ret, &(struct resolution){.id = -1}, false, json_array(), &resolution);
    if (reply != REPLY_OK) {
        command_complain("cannot resolve %s: %s", *ret->path ? ret->path : "the requirements",
                         project_reason(ret, reply));
        exit(STATUS_UNKNOWN);
    }
    return resolution;
}

void project_deinit(struct project *project)
{
    if (project->python)
        fclose(project->python);
    for (size_t i = 0; i < project->block_count; i++)
        free(project->blocks[i]);
    free(project->blocks);
    words_deinit(&project->unknown);
    json_decref(project->kept);
}

static struct package_file package_file_of(const json_t *it)
{
    const char *kind = json_text_of(it, "kind"), *origin = json_text_of(it, "origin");
    return (struct package_file){
        .id = json_number_of(it, "id"),
        .name = json_text_of(it, "name"),
        .version = json_text_of(it, "version"),
        .build = json_text_of(it, "build"),
        .url = json_text_of(it, "url"),
        .sha256 = json_text_of(it, "sha256"),
        .folder = json_text_of(it, "folder"),
        .file = json_text_of(it, "file"),
        .line = (unsigned)json_number_of(it, "line"),
        .requires = json_object_get(it, "requires"),
        .brings = json_object_get(it, "brings"),
        .origin = strcmp(origin, "index") == 0   ? ORIGIN_INDEX
                  : strcmp(origin, "local") == 0 ? ORIGIN_LOCAL
                                                 : ORIGIN_FOREIGN,
        .is_conda = strcmp(kind, "conda") == 0,
        .is_source = strcmp(kind, "source") == 0,
        .installed = json_flag_of(it, "installed"),
        .codeless = json_flag_of(it, "codeless"),
        .built_here = json_flag_of(it, "built_here"),
        .direct = json_flag_of(it, "direct"),
        .side = (int)json_number_of(it, "side"),
    };
}

static struct package_files package_files_of(struct project *project, const json_t *array)
{
    struct package_files files = {.count = json_array_size(array)};
    files.items = project_own(project, calloc(files.count + 1, sizeof *files.items));
    for (size_t i = 0; i < files.count; i++)
        files.items[i] = package_file_of(json_array_get(array, i));
    EACH_ITEM(struct package_file, used, files.items, files.count) {
        used->codeless |= words_have(&project->unknown, used->name);
        EACH_PACKAGE(user, files)
            used->is_required |= user->origin != ORIGIN_LOCAL && !used->is_conda && user != used &&
                                 names_have(user->requires, used->name);
    }
    return files;
}

enum reply project_resolve(struct project *project, const struct resolution *base, bool settles,
                           json_t *changes, const struct resolution **ret)
{
    const json_t *found;
    enum reply reply = project_ask(project, &found, "resolve", "{sI sb so}", "base", base->id,
                                   "settles", settles, "changes", changes);
    struct resolution *resolution = project_own(project, malloc(sizeof *resolution));
    *resolution = (struct resolution){
        json_number_of(found, "id"), package_files_of(project, json_object_get(found, "packages")),
        package_files_of(project, json_object_get(found, "superseded")),
        json_text_of(found, "doubt"), json_object_get(found, "notes")};
    *ret = resolution;
    return reply;
}

enum reply project_releases(struct project *project, const char *name, const char *version,
                            const char *index, struct package_files *ret)
{
    const json_t *found;
    enum reply reply = project_ask(project, &found, "releases", "{ss ss ss}", "name", name,
                                   "version", version, "index", index);
    *ret = package_files_of(project, found);
    return reply;
}

enum reply project_fetch(struct project *project, const struct package_file *package,
                         const char **ret)
{
    const json_t *path;
    enum reply reply = project_ask(project, &path, "fetch", "{sI}", "package", package->id);
    *ret = json_string_value(path);
    return reply;
}

void project_discard(struct project *project, const struct package_file *package)
{
    const json_t *nothing;
    project_ask(project, &nothing, "discard", "{sI}", "package", package->id);
}

enum reply project_apply(struct project *project, const json_t *plan)
{
    const json_t *files = json_object_get(plan, "files"), *nothing;
    for (size_t i = 0; i < json_array_size(files); i++) {
        if (!workspace_keep(json_text_at(files, i)))
            return project_refuse(project, "cannot read %s", json_text_at(files, i));
    }
    enum reply reply =
        project_ask(project, &nothing, "apply", "{sI}", "plan", json_number_of(plan, "id"));
    if (reply == REPLY_OK)
        workspace_commit();
    return reply;
}

const struct package_file *package_files_find(struct package_files files, const char *name,
                                              bool is_conda)
{
    EACH_PACKAGE(it, files) {
        if (it->is_conda == is_conda && package_name_compare(it->name, name) == 0)
            return it;
    }
    return NULL;
}

bool names_have(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (strcmp(json_text_at(names, i), name) == 0)
            return true;
    }
    return false;
}
