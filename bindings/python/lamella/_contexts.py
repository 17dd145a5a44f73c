"""Contexts, kept so that later calls reuse their threads and memory."""

import os
import signal
import threading
from typing import NamedTuple

from . import _lamella, _options

# The least recently used comes first.
_contexts: dict[tuple[int, int, int], object] = {}
_lock = threading.Lock()
_MOST_KEPT = 8


class MemoryUsage(NamedTuple):
    """What a context holds now, tables that are still alive included, and its peaks."""

    host_bytes: int
    device_bytes: int
    peak_host_bytes: int
    peak_device_bytes: int


def context(gpu: int | None, threads: int | None, memory: _options.Size | None) -> object:
    key = (
        -1 if gpu is None else gpu,
        _options.count("threads", threads),
        _options.size("memory", memory),
    )
    with _lock:
        found = _contexts.pop(key, None) or _lamella.create_context(*key)
        _contexts[key] = found
        if len(_contexts) > _MOST_KEPT:
            _lamella.trim_context(_contexts.pop(next(iter(_contexts))))
    return found


def watches_interrupts() -> bool:
    """Whether Ctrl-C will raise KeyboardInterrupt in this thread, so that work may be cancelled."""
    return (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )


def device_count() -> int:
    """The number of usable GPUs."""
    return _lamella.device_count()


def memory_usage(
    *, device: str = "auto", threads: int | None = None, memory: _options.Size | None = None
) -> MemoryUsage:
    """The memory of the context that calls with these arguments share."""
    return MemoryUsage(
        *_lamella.memory_usage(context(_lamella.parse_device(device), threads, memory))
    )


def trim() -> None:
    """Gives back the memory and threads that were kept for later calls, and resets the peaks."""
    with _lock:
        while _contexts:
            _lamella.trim_context(_contexts.popitem()[1])


def _forget_after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _contexts.clear()


os.register_at_fork(after_in_child=_forget_after_fork)
