"""A bound on the compiler's work, so that no spec can make it hang.

An expression within every limit of the language can still swell when it is differentiated or multiplied out, anywhere
inside SymPy. So the bound is on what all such work is made of: Python function calls. Counting them halves the speed,
and hence starts only once a stage has been running for longer than ordinary specs need. A spec within the bound is
never refused, however slow or busy the machine.
"""

from __future__ import annotations

import inspect
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from apnn.compiler.errors import InputError, Place, refusal

UNCOUNTED_SECONDS = 0.75  # of CPU time
VARIABLE = "APNN_WORK"
_FIX = "simplify its longest sums, powers of sums, high derivatives and chains of definitions"


class _Exhausted(BaseException):
    """Not an `Exception`, which SymPy would catch here and there."""


@contextmanager
def bounded_work(place: Place, calls: int) -> Iterator[None]:
    """Refuse the spec at `place` if the block takes more than `calls`, or too deep a stack."""
    left = limit = calls * _factor()
    tracer = sys.gettrace()

    def count(frame: FrameType, event: str, argument: object) -> None:
        nonlocal left
        left -= 1
        # Python drops an exception that is raised in a generator which is being discarded.
        if left < 0 and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            raise _Exhausted

    try:
        with _once_slow(lambda: sys.settrace(count)):
            yield
    except _Exhausted:
        cause = f"the spec swells when it is worked out: one stage takes more than {limit:,} steps"
        fix = f"{_FIX}; or set {VARIABLE}=10 in the environment, for ten times the steps"
        raise refusal(place, cause, fix) from None
    except RecursionError:
        raise refusal(place, "the spec is nested too deeply when it is worked out", _FIX) from None
    finally:
        sys.settrace(tracer)


def _factor() -> int:
    text = os.environ.get(VARIABLE, "1")
    if not text.isdecimal() or not int(text):
        raise InputError(f"{VARIABLE} must be a whole number from 1 up, and is '{text}'")
    return int(text)


@contextmanager
def _once_slow(action: Callable[[], None]) -> Iterator[None]:
    """Take `action` when the block has used its uncounted time, or at once where no timer can interrupt it."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        action()
        yield
        return
    handler = signal.signal(signal.SIGVTALRM, lambda *_: action())
    timer = signal.setitimer(signal.ITIMER_VIRTUAL, UNCOUNTED_SECONDS, UNCOUNTED_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
        signal.signal(signal.SIGVTALRM, handler)
