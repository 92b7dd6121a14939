"""Start, stop and annotate a hetrace recording from Python. In an untraced run it does nothing.

import hetrace

with hetrace.tracing():  # under --no-tracing-from-start, only this is recorded
    for batch in batches:
        with hetrace.range("step"):
            step(batch)
"""

# The tracer leaves this file's functions out of --python calls, and knows them by its path. They
# call no other Python code or built-in method, so that a range holds only what the program did.
# A built-in function that is called through functools.partial is not seen either.

from __future__ import annotations

import ctypes
import functools
import sys
import types
from collections.abc import AsyncGenerator, Generator
from typing import Any, Callable, TypeVar, cast

__all__ = ["is_traced", "mark", "range", "range_pop", "range_push", "start", "stop", "tracing"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Flags of a code object, as `inspect` has them. That module is slow to import.
_GENERATOR, _COROUTINE, _ITERABLE_COROUTINE, _ASYNC_GENERATOR = 0x20, 0x80, 0x100, 0x200
_SUSPENDS = _GENERATOR | _COROUTINE | _ASYNC_GENERATOR

# Functions that enter a context for their caller, as those of contextlib do.
_ENTERING = {"__enter__", "__aenter__", "enter_context", "enter_async_context"}

_caller = functools.partial(sys._getframe, 1)
_id = functools.partial(id)


def _nothing(*_arguments: object) -> None:
    pass


def _find(name: str, *parameters: type, result: type | None = None) -> Callable[..., Any]:
    """The tracer's function, which keeps the GIL since it is so short."""
    try:
        function = ctypes.PyDLL(None)[name]
    except (AttributeError, OSError, TypeError):  # the last is Windows'
        return _nothing
    function.argtypes = parameters
    function.restype = result
    return function


_start = _find("hetrace_start")
_stop = _find("hetrace_stop")
_push = _find("hetrace_range_push", ctypes.c_char_p)
_pop = _find("hetrace_range_pop")
_mark = _find("hetrace_mark", ctypes.c_char_p)
_open = _find(
    "hetrace_private_task_range_open", ctypes.c_char_p, ctypes.py_object, result=ctypes.c_void_p
)
_close = _find("hetrace_private_task_range_close", ctypes.c_void_p)
_KNOWS_TASKS = _nothing not in (_push, _open)


def _encoded(name: str) -> bytes:
    return bytes(name, "utf-8", "backslashreplace")


def is_traced() -> bool:
    """Whether the tracer is in this process, be it recording or stopped."""
    return _start is not _nothing


def start() -> None:
    """Resumes recording for this process. Calls to `start` and `stop` do not nest."""
    _start()


def stop() -> None:
    """Pauses recording for this process. A call that is under way still gets its return."""
    _stop()


def range_push(name: str) -> None:
    """Opens a range on this thread. Ranges nest."""
    _push(_encoded(name))


def range_pop() -> None:
    """Closes this thread's innermost range, if it has one."""
    _pop()


def mark(name: str) -> None:
    """Records a moment."""
    _mark(_encoded(name))


def _code_flags(function: Any) -> int:
    while isinstance(function, functools.partial):
        function = function.func
    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    return flags if isinstance(flags, int) else 0


class _Scope:
    """A context manager that also serves as a decorator.

    A decorated coroutine or generator stays one, in the scope from its first step to its end.
    """

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, *_exception: object) -> None:
        raise NotImplementedError

    def __call__(self, function: _Function) -> _Function:
        def plain(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        async def coroutine(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return await function(*arguments, **keywords)

        def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            with self:
                return (yield from function(*arguments, **keywords))

        async def async_generator(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
            with self:
                inner = function(*arguments, **keywords)
                send, throw = functools.partial(inner.asend), functools.partial(inner.athrow)
                step = _first_step(send)
                while True:
                    try:
                        value = await step
                    except StopAsyncIteration:
                        return
                    try:
                        step = send((yield value))
                    except BaseException as thrown:
                        step = throw(thrown)

        flags = _code_flags(function)
        kinds: dict[int, Callable[..., Any]] = {
            _COROUTINE: coroutine,
            _GENERATOR: generator,
            _ASYNC_GENERATOR: async_generator,
        }
        inside = kinds.get(flags & _SUSPENDS, plain)
        if flags & _ITERABLE_COROUTINE:
            inside = types.coroutine(generator)
        return cast(_Function, functools.wraps(function)(inside))


_get_hooks = functools.partial(sys.get_asyncgen_hooks)
_set_hooks = functools.partial(sys.set_asyncgen_hooks)


def _first_step(send: Callable[[None], Any]) -> Any:
    """Hides a wrapped async generator from the event loop, so only its wrapper closes it."""
    hooks = _get_hooks()
    _set_hooks(None, _nothing)
    try:
        return send(None)
    finally:
        _set_hooks(*hooks)


def _owner(frame: types.FrameType) -> types.FrameType:
    """The frame that runs the body of a `with` block, from the one that entered the range."""
    while outer := frame.f_back:
        code, outer_code = frame.f_code, outer.f_code
        if code.co_flags & _COROUTINE and not outer_code.co_flags & _SUSPENDS:
            break  # it is a task of its own
        is_context_manager = code.co_flags & _SUSPENDS and outer_code.co_name in _ENTERING
        if code.co_name not in _ENTERING and not is_context_manager:
            break
        frame = outer
    return frame


def _in_greenlet() -> bool:
    """Whether this is a greenlet other than its thread's first."""
    try:
        return functools.partial(sys.modules["greenlet"].getcurrent)().parent is not None
    except (KeyError, AttributeError, RuntimeError):  # not imported yet, or the thread is ending
        return False


class range(_Scope):
    """A named range around a `with` block, or around each call of a function.

    In a coroutine, a generator or a greenlet it is that task's own, whatever runs in between.
    """

    def __init__(self, name: str) -> None:
        self._name = _encoded(name)

        # One object may be entered many times over, by threads and by tasks.
        self._pushed = 0
        self._of_tasks: dict[int, tuple[int, ...]] = {}  # by the frame that entered them

    def _open_in_task(self, frame: types.FrameType) -> bool:
        """Returns false, and does nothing, if the block cannot be suspended."""
        owner = _owner(frame)
        if not owner.f_code.co_flags & _SUSPENDS and not _in_greenlet():
            return False
        key = _id(frame)
        earlier = self._of_tasks[key] if key in self._of_tasks else ()  # noqa: SIM401
        self._of_tasks[key] = (*earlier, _open(self._name, owner))
        return True

    def __enter__(self) -> None:
        if _KNOWS_TASKS:
            code = _caller().f_code
            may_be_task = (
                code.co_flags & _SUSPENDS or code.co_name in _ENTERING or "greenlet" in sys.modules
            )
            if may_be_task and self._open_in_task(_caller()):
                return
        self._pushed += 1
        _push(self._name)

    def __exit__(self, *_exception: object) -> None:
        if self._of_tasks:
            key = _id(_caller())

            # A context manager that wraps this one enters and leaves it from different frames.
            if key not in self._of_tasks and not self._pushed:
                key = [*self._of_tasks][-1]
            if key in self._of_tasks:
                opened = self._of_tasks[key]
                self._of_tasks[key] = opened[:-1]
                if not opened[:-1]:
                    del self._of_tasks[key]
                _close(opened[-1])
                return
        self._pushed -= 1
        _pop()


class tracing(_Scope):
    """Starts recording, and stops it when the last such block, of any thread, has ended."""

    _open = 0

    def __enter__(self) -> None:
        tracing._open += 1
        _start()

    def __exit__(self, *_exception: object) -> None:
        tracing._open -= 1
        if not tracing._open:
            _stop()
