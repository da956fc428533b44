/* Keeps the most frequent of Python's audit events from mregtest's hook.
 *
 * A hook that is added from Python makes each `id()` and `sys._getframe()` several times slower,
 * and the tracer calls both for every result. A hook in C can pass over them at little cost.
 */
#include <stdbool.h>
#include <string.h>

/* These are weak, since most programs that load this library are not Python. */
#define PYTHON extern __attribute__((weak))
PYTHON int PySys_AddAuditHook(int (*hook)(const char *, void *, void *), void *data);
PYTHON void *PyInterpreterState_Get(void);
PYTHON void *PyThreadState_Get(void);
PYTHON void PyThreadState_EnterTracing(void *thread);
PYTHON void PyThreadState_LeaveTracing(void *thread);
PYTHON void *PyObject_CallFunction(void *callable, const char *format, ...);
PYTHON void Py_IncRef(void *object);
PYTHON void Py_DecRef(void *object);

static void *interpreter;

static bool is_passed_over(const char *event) {
    return !strcmp(event, "sys._getframe") || !strcmp(event, "builtins.id")
        || !strcmp(event, "object.__getattr__") || !strncmp(event, "cpython.", 8);
}

static int forward(const char *event, void *arguments, void *hook) {
    if (is_passed_over(event) || PyInterpreterState_Get() != interpreter) return 0;
    /* As with `sys.addaudithook`, a debugger or a profiler does not see the hook run. */
    void *thread = PyThreadState_Get();
    PyThreadState_EnterTracing(thread);
    void *result = PyObject_CallFunction(hook, "sO", event, arguments);
    PyThreadState_LeaveTracing(thread);
    Py_DecRef(result);
    return result ? 0 : -1;
}

/* Adds a Python function as an audit hook of this interpreter. Returns 0 if that worked. */
int mregtest_add_audit_hook(void *hook) {
    if (!PySys_AddAuditHook || !PyThreadState_EnterTracing) return -1;
    interpreter = PyInterpreterState_Get();
    Py_IncRef(hook);
    return PySys_AddAuditHook(forward, hook);
}
