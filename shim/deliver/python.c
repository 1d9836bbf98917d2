#include "shim/deliver/python.h"

#include "base/string.h"
#include "base/text.h"
#include "base/threads.h"
#include "shim/loader/dynamic_symbols.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GIL_MILLISECONDS 250

/* Every CPython from 3.5 on has all of these. */
#define FUNCTIONS(X)                                        \
    X(int, Py_IsInitialized, void)                          \
    X(void *, PyGILState_GetThisThreadState, void)          \
    X(int, PyGILState_Ensure, void)                         \
    X(void, PyGILState_Release, int)                        \
    X(void *, PyEval_SaveThread, void)                      \
    X(int, PyRun_SimpleStringFlags, const char *, void *)   \
    X(void, PyErr_Fetch, void **, void **, void **)         \
    X(void, PyErr_Restore, void *, void *, void *)          \
    X(void *, PySys_GetObject, const char *)                \
    X(void *, PyObject_CallObject, void *, void *)          \
    X(void *, PyObject_GetAttrString, void *, const char *) \
    X(void *, PyDict_GetItem, void *, void *)               \
    X(void *, PyLong_FromUnsignedLong, unsigned long)       \
    X(long, PyLong_AsLong, void *)                          \
    X(void *, PyUnicode_EncodeFSDefault, void *)            \
    X(char *, PyBytes_AsString, void *)                     \
    X(void, Py_IncRef, void *)                              \
    X(void, Py_DecRef, void *)

struct python {
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    FUNCTIONS(MEMBER)
    void *(*running_state)(void);
    int (*gc_disable)(void), (*gc_enable)(void);
};

static pthread_t main_thread;

void python_note_thread(void)
{
    if (!__atomic_load_n(&main_thread, __ATOMIC_RELAXED) && syscall(SYS_gettid) == getpid())
        __atomic_store_n(&main_thread, pthread_self(), __ATOMIC_RELAXED);
}

/* This also returns false before the interpreter starts, and once it has begun to shut down. */
static bool find_python(struct python *ret)
{
    const void *inside = symbol_anywhere("Py_IsInitialized");
    bool whole = true;
#define FIND(result, name, ...) whole &= (ret->name = symbol_beside(inside, #name)) != NULL;
    FUNCTIONS(FIND)
    ret->running_state = symbol_beside(inside, "PyThreadState_GetUnchecked");
    if (!ret->running_state)
        ret->running_state = symbol_beside(inside, "_PyThreadState_UncheckedGet");
    ret->gc_disable = symbol_beside(inside, "PyGC_Disable");
    ret->gc_enable = symbol_beside(inside, "PyGC_Enable");
    return whole && ret->running_state && ret->Py_IsInitialized();
}

/* PyGILState_Check would not do, as it always says yes once there has been a subinterpreter. */
static bool holds_gil(const struct python *py)
{
    void *own = py->PyGILState_GetThisThreadState();
    return own && own == py->running_state();
}

static void add_attribute(const struct python *py, struct text *out, void *object, const char *name)
{
    void *string = py->PyObject_GetAttrString(object, name);
    void *bytes = string ? py->PyUnicode_EncodeFSDefault(string) : NULL;
    text_add(out, bytes ? py->PyBytes_AsString(bytes) : "?");
    py->Py_DecRef(bytes);
    py->Py_DecRef(string);
}

static bool is_installed(const char *file)
{
    return strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
           strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
           string_starts(file, "<frozen");
}

/* Describes the innermost frame that is the user's own, or else the innermost of all. */
static void describe_stack(const struct python *py, void *frame, struct text *out)
{
    AUTO(text) file = {0};
    py->Py_IncRef(frame);
    for (void *code; frame && (code = py->PyObject_GetAttrString(frame, "f_code"));) {
        text_clear(&file);
        add_attribute(py, &file, code, "co_filename");
        bool own = !is_installed(text_string(&file));
        if (own || !out->length) {
            void *line = py->PyObject_GetAttrString(frame, "f_lineno");
            text_clear(out);
            text_printf(out, "%s:%ld in ", text_string(&file), line ? py->PyLong_AsLong(line) : 0);
            add_attribute(py, out, code, "co_name");
            py->Py_DecRef(line);
        }
        void *back = own ? NULL : py->PyObject_GetAttrString(frame, "f_back");
        py->Py_DecRef(code);
        py->Py_DecRef(frame);
        frame = back;
    }
    py->Py_DecRef(frame);
}

static void *frame_of(const struct python *py, void *frames, pthread_t thread)
{
    void *key = frames ? py->PyLong_FromUnsignedLong(thread) : NULL;
    void *frame = key ? py->PyDict_GetItem(frames, key) : NULL;
    py->Py_DecRef(key);
    return frame;
}

struct stack_request {
    struct python py;
    pthread_t thread;
    struct text line;
};

/*
 * This must run no bytecode and no finaliser, since either could take a signal or call CUDA again.
 */
static void *read_script_line(void *context)
{
    struct stack_request *request = context;
    const struct python *py = &request->py;
    int gil = py->PyGILState_Ensure();
    bool collecting = py->gc_disable && py->gc_enable && py->gc_disable();
    void *type, *value, *trace;
    py->PyErr_Fetch(&type, &value, &trace);
    void *function = py->PySys_GetObject("_current_frames");
    void *frames = function ? py->PyObject_CallObject(function, NULL) : NULL;
    void *own = frame_of(py, frames, request->thread);
    /* Frameworks launch from threads of their own while the script waits. */
    void *frame = own ? own : frame_of(py, frames, __atomic_load_n(&main_thread, __ATOMIC_RELAXED));
    if (frame)
        describe_stack(py, frame, &request->line);
    if (!own && request->line.length)
        text_add(&request->line, " (where the main thread is)");
    py->Py_DecRef(frames);
    py->PyErr_Restore(type, value, trace);
    if (collecting)
        py->gc_enable();
    py->PyGILState_Release(gil);
    return NULL;
}

static char *relative_to_here(const char *line)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    size_t length = here ? strlen(here) : 0;
    if (length > 1 && strncmp(line, here, length) == 0 && line[length] == '/')
        line += length + 1;
    return strdup(line);
}

char *python_script_line(void)
{
    struct stack_request *request = calloc(1, sizeof *request);
    if (!request || !find_python(&request->py)) {
        free(request);
        return NULL;
    }
    request->thread = pthread_self();
    /* Waiting for the GIL here could deadlock: its holder may want a lock that the caller has. */
    if (holds_gil(&request->py))
        read_script_line(request);
    else if (run_with_deadline(read_script_line, request, GIL_MILLISECONDS) == RUN_ABANDONED)
        return NULL;
    char *line = request->line.length && !request->line.failed
                     ? relative_to_here(request->line.bytes)
                     : NULL;
    text_deinit(&request->line);
    free(request);
    return line;
}

void python_release(void)
{
    struct python py;
    if (find_python(&py) && holds_gil(&py))
        py.PyEval_SaveThread();
}

void *python_flush(void *streams)
{
    struct python py;
    AUTO(text) script = {0};
    text_printf(&script,
                "def _kimgshim_flush():\n"
                "    import gc, io, sys\n"
                "    kinds = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)\n"
                "    for stream in %s:\n"
                "        try:\n"
                "            if not issubclass(type(stream), kinds) or stream.writable():\n"
                "                stream.flush()\n"
                "        except Exception:\n"
                "            pass\n"
                "_kimgshim_flush()\n",
                (const char *)streams);
    if (!script.failed && find_python(&py)) {
        int gil = py.PyGILState_Ensure();
        py.PyRun_SimpleStringFlags(script.bytes, NULL);
        py.PyGILState_Release(gil);
    }
    return NULL;
}
