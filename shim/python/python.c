#include "shim/python/python.h"

#include "base/array.h"
#include "base/threads.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/process/process.h"

/* Every CPython from 3.5 on has all of these. */
#define PYTHON_FUNCTIONS(X)                                                 \
    X(int, Py_IsInitialized, void)                                          \
    X(int, Py_AddPendingCall, int (*)(void *), void *)                      \
    X(void *, PyGILState_GetThisThreadState, void)                          \
    X(int, PyGILState_Ensure, void)                                         \
    X(void, PyGILState_Release, int)                                        \
    X(void *, PyEval_SaveThread, void)                                      \
    X(int, PyRun_SimpleStringFlags, const char *, void *)                   \
    X(void, PyErr_Fetch, void **, void **, void **)                         \
    X(void, PyErr_Restore, void *, void *, void *)                          \
    X(void, PyErr_Clear, void)                                              \
    X(void *, PyErr_NewException, const char *, void *, void *)             \
    X(int, PyThreadState_SetAsyncExc, unsigned long, void *)                \
    X(void *, Py_BuildValue, const char *, ...)                             \
    X(void *, PySys_GetObject, const char *)                                \
    X(void *, PyImport_ImportModule, const char *)                          \
    X(void *, PyCFunction_NewEx, void *, void *, void *)                    \
    X(void *, PyObject_CallObject, void *, void *)                          \
    X(void *, PyObject_CallMethod, void *, const char *, const char *, ...) \
    X(void *, PyObject_GetAttrString, void *, const char *)                 \
    X(void *, PyObject_Str, void *)                                         \
    X(void *, PyDict_GetItem, void *, void *)                               \
    X(void *, PyLong_FromUnsignedLong, unsigned long)                       \
    X(long, PyLong_AsLong, void *)                                          \
    X(void *, PyUnicode_EncodeFSDefault, void *)                            \
    X(char *, PyBytes_AsString, void *)                                     \
    X(void, Py_IncRef, void *)                                              \
    X(void, Py_DecRef, void *)

struct python {
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(MEMBER)
#undef MEMBER
    void *(*running_state)(void);
    void **runtime_error;
    /* Older releases lack these. */
    int (*gc_disable)(void), (*gc_enable)(void);
    void *(*frame_of_state)(void *state);
    bool is_free_threaded;
};

/* This also returns false before the interpreter starts, and once it has begun to shut down. */
static bool python_find(struct python *ret)
{
    const void *inside = symbol_anywhere("Py_IsInitialized");
    bool whole = true;
#define FIND(result, name, ...) whole &= (ret->name = symbol_beside(inside, #name)) != NULL;
    PYTHON_FUNCTIONS(FIND)
    ret->running_state = symbol_beside(inside, "PyThreadState_GetUnchecked");
    if (!ret->running_state)
        ret->running_state = symbol_beside(inside, "_PyThreadState_UncheckedGet");
    ret->runtime_error = symbol_anywhere("PyExc_RuntimeError");
    ret->gc_disable = symbol_beside(inside, "PyGC_Disable");
    ret->gc_enable = symbol_beside(inside, "PyGC_Enable");
    ret->frame_of_state = symbol_beside(inside, "PyThreadState_GetFrame");
    /* Py_DECREF expands to a call of this function, in free-threaded builds alone. */
    ret->is_free_threaded = symbol_beside(inside, "_Py_DecRefShared") != NULL;
    return whole && ret->running_state && ret->runtime_error && ret->Py_IsInitialized();
}

/* PyGILState_Check would not do, as it always says yes once there has been a subinterpreter. */
static bool python_holds_gil(const struct python *py)
{
    void *own = py->PyGILState_GetThisThreadState();
    return own && own == py->running_state();
}

/* Adds a string object, or "?" if it is NULL, and gives up the reference to it. */
static void python_add_string(const struct python *py, struct text *out, void *string)
{
    void *bytes = string ? py->PyUnicode_EncodeFSDefault(string) : NULL;
    text_add(out, bytes ? py->PyBytes_AsString(bytes) : "?");
    py->Py_DecRef(bytes);
    py->Py_DecRef(string);
}

#define GIL_MILLISECONDS 250

static pthread_t main_thread;

void python_note_thread(void)
{
    if (!__atomic_load_n(&main_thread, __ATOMIC_RELAXED) && thread_is_main())
        __atomic_store_n(&main_thread, pthread_self(), __ATOMIC_RELAXED);
}

struct python_job {
    struct python py;
    void (*work)(struct python_job *job);
    pthread_t thread;
    void *state; /* of that thread, and NULL once the thread has stopped waiting */
    bool has_started;
    struct python_frames frames;
};

static long read_number(const struct python *py, void *object, const char *name)
{
    void *number = object ? py->PyObject_GetAttrString(object, name) : NULL;
    long value = number ? py->PyLong_AsLong(number) : 0;
    py->Py_DecRef(number);
    return value;
}

/* Adds a frame and its callers, and gives up the reference to it. */
static void add_frames(const struct python *py, void *frame, struct python_frames *out)
{
    for (void *code; frame && (code = py->PyObject_GetAttrString(frame, "f_code"));) {
        if (APPEND(out->each, out->count, (struct python_frame){0})) {
            struct python_frame *added = &out->each[out->count - 1];
            python_add_string(py, &added->file, py->PyObject_GetAttrString(code, "co_filename"));
            python_add_string(py, &added->function, py->PyObject_GetAttrString(code, "co_name"));
            added->line = read_number(py, frame, "f_lineno");
        }
        void *back = py->PyObject_GetAttrString(frame, "f_back");
        py->Py_DecRef(code);
        py->Py_DecRef(frame);
        frame = back;
    }
    py->PyErr_Clear();
    py->Py_DecRef(frame);
}

static void *frame_of(const struct python *py, void *all, pthread_t of_thread)
{
    void *key = all ? py->PyLong_FromUnsignedLong(of_thread) : NULL;
    void *frame = key ? py->PyDict_GetItem(all, key) : NULL;
    py->Py_DecRef(key);
    py->Py_IncRef(frame);
    return frame;
}

/* Frameworks launch from threads of their own while the script waits. */
static void read_with_main_thread(struct python_job *job)
{
    const struct python *py = &job->py;
    void *function = py->PySys_GetObject("_current_frames");
    void *all = function ? py->PyObject_CallObject(function, NULL) : NULL;
    add_frames(py, frame_of(py, all, job->thread), &job->frames);
    job->frames.own_count = job->frames.count;
    pthread_t main = __atomic_load_n(&main_thread, __ATOMIC_RELAXED);
    if (main != job->thread)
        add_frames(py, frame_of(py, all, main), &job->frames);
    py->Py_DecRef(all);
}

/* Without a GIL other threads keep running, and reading their frames can crash the interpreter. */
static void read_waiting_thread(struct python_job *job)
{
    void *state = __atomic_load_n(&job->state, __ATOMIC_ACQUIRE);
    if (state)
        add_frames(&job->py, job->py.frame_of_state(state), &job->frames);
    job->frames.own_count = job->frames.count;
}

static void read_frames(struct python_job *job)
{
    (job->py.is_free_threaded ? read_waiting_thread : read_with_main_thread)(job);
}

/* Only a class can be sent to a thread, so the class itself carries the text. */
static void send_exception(struct python_job *job)
{
    const struct python *py = &job->py;
    void *text = py->Py_BuildValue("s", "a kernel keeps failing to launch, and nothing checks for "
                                        "the error; the diagnosis is on stderr");
    void *method = text ? py->PyObject_GetAttrString(text, "__str__") : NULL;
    void *members = py->Py_BuildValue("{sN}", "__str__", method);
    void *type = members
                     ? py->PyErr_NewException("kimgshim.LaunchError", *py->runtime_error, members)
                     : NULL;
    if (type && __atomic_load_n(&job->state, __ATOMIC_ACQUIRE))
        py->PyThreadState_SetAsyncExc(job->thread, type);
    py->Py_DecRef(type);
    py->Py_DecRef(members);
    py->Py_DecRef(text);
}

/* A job must run no bytecode and no finaliser, since either could take a signal or call CUDA. */
static void *work_with_gil(void *context)
{
    struct python_job *job = context;
    const struct python *py = &job->py;
    int gil = py->PyGILState_Ensure();
    __atomic_store_n(&job->has_started, true, __ATOMIC_RELAXED);
    bool collecting = py->gc_disable && py->gc_enable && py->gc_disable();
    void *type, *value, *trace;
    py->PyErr_Fetch(&type, &value, &trace);
    job->work(job);
    py->PyErr_Restore(type, value, trace);
    if (collecting)
        py->gc_enable();
    py->PyGILState_Release(gil);
    return NULL;
}

/* Waiting for the GIL here could deadlock: its holder may want a lock that the caller has. */
static bool run_job(void (*work)(struct python_job *), struct python_frames *ret)
{
    /* While the last abandoned job still waits, a loop of failures starts no further threads. */
    static struct python_job *abandoned;
    const struct python_job *last = __atomic_load_n(&abandoned, __ATOMIC_ACQUIRE);
    *ret = (struct python_frames){0};
    struct python py;
    if (!python_find(&py))
        return false;
    struct python_job *job = malloc(sizeof *job);
    if (!job)
        return true;
    *job =
        (struct python_job){py, work, pthread_self(), .state = py.PyGILState_GetThisThreadState()};
    if (python_holds_gil(&py)) {
        work_with_gil(job);
    } else if ((!last || __atomic_load_n(&last->has_started, __ATOMIC_RELAXED)) &&
               run_with_deadline(work_with_gil, job, GIL_MILLISECONDS) == RUN_ABANDONED) {
        __atomic_store_n(&job->state, NULL, __ATOMIC_RELEASE);
        __atomic_store_n(&abandoned, job, __ATOMIC_RELEASE);
        return true;
    }
    *ret = job->frames;
    free(job);
    return true;
}

bool python_frames_init(struct python_frames *ret)
{
    return run_job(read_frames, ret);
}

void python_interrupt(void)
{
    run_job(send_exception, &(struct python_frames){0});
}

void python_frames_deinit(struct python_frames *frames)
{
    for (size_t i = 0; i < frames->count; i++) {
        text_deinit(&frames->each[i].file);
        text_deinit(&frames->each[i].function);
    }
    free(frames->each);
}

void python_release(void)
{
    struct python py;
    if (python_find(&py) && python_holds_gil(&py))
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
    if (!script.failed && python_find(&py)) {
        int gil = py.PyGILState_Ensure();
        py.PyRun_SimpleStringFlags(script.bytes, NULL);
        py.PyGILState_Release(gil);
    }
    return NULL;
}

#define METHOD_WITHOUT_ARGUMENTS 4

static struct python at_exit;
static struct text exception;
static bool asked, known;

static void *keep_exception(UNUSED void *self, UNUSED void *arguments)
{
    void *value = at_exit.PySys_GetObject("last_value");
    if (value)
        python_add_string(&at_exit, &exception, at_exit.PyObject_Str(value));
    at_exit.PyErr_Clear();
    known = true;
    return at_exit.PyLong_FromUnsignedLong(0);
}

static int register_handler(UNUSED void *unused)
{
    static struct {
        const char *name;
        typeof(keep_exception) *function;
        int flags;
        const char *help;
    } method = {"kimgshim", keep_exception, METHOD_WITHOUT_ARGUMENTS, NULL};
    void *module = at_exit.PyImport_ImportModule("atexit");
    void *handler = module ? at_exit.PyCFunction_NewEx(&method, NULL, NULL) : NULL;
    if (handler)
        at_exit.Py_DecRef(at_exit.PyObject_CallMethod(module, "register", "O", handler));
    at_exit.Py_DecRef(handler);
    at_exit.Py_DecRef(module);
    at_exit.PyErr_Clear();
    return 0;
}

/*
 * The main thread runs a pending call as soon as it is back from C. Coming from another thread, the
 * call could interrupt the import system, which is not reentrant at every point.
 */
void python_watch_last_exception(void)
{
    if (thread_is_main() && !asked && python_find(&at_exit))
        asked = at_exit.Py_AddPendingCall(register_handler, NULL) == 0;
}

const char *python_last_exception(void)
{
    return known ? text_string(&exception) : NULL;
}
