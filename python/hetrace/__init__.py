"""Start, stop and annotate a hetrace recording from Python. In an untraced run it does nothing.

import hetrace

with hetrace.tracing():  # under --no-tracing-from-start, only this is recorded
    for batch in batches:
        with hetrace.range("step"):
            step(batch)
"""

# The tracer leaves this file's functions out of --python calls, and knows them by its path. They
# call no other Python code or built-in method, so that a range holds only what the program did.

from __future__ import annotations

import ctypes
import functools
from typing import Any, Callable, TypeVar, cast

__all__ = ["is_traced", "mark", "range", "range_pop", "range_push", "start", "stop", "tracing"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _nothing(*_arguments: bytes) -> None:
    pass


def _find(name: str, *parameters: type) -> Callable[..., None]:
    """The tracer's function, which keeps the GIL since it is so short."""
    try:
        function = ctypes.PyDLL(None)[name]
    except (AttributeError, OSError, TypeError):  # the last is Windows'
        return _nothing
    function.argtypes = parameters
    function.restype = None
    return function


_start = _find("hetrace_start")
_stop = _find("hetrace_stop")
_push = _find("hetrace_range_push", ctypes.c_char_p)
_pop = _find("hetrace_range_pop")
_mark = _find("hetrace_mark", ctypes.c_char_p)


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


class _Scope:
    """A context manager that also serves as a decorator."""

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, *_exception: object) -> None:
        raise NotImplementedError

    def __call__(self, function: _Function) -> _Function:
        @functools.wraps(function)
        def inside(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        return cast(_Function, inside)


class range(_Scope):
    """A named range around a `with` block, or around each call of a function."""

    def __init__(self, name: str) -> None:
        self._name = _encoded(name)

    def __enter__(self) -> None:
        _push(self._name)

    def __exit__(self, *_exception: object) -> None:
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
