"""Keeps Lacuna's CUDA stream in step with those of CuPy and PyTorch, and lends them memory."""

import collections
import functools
import sys
import weakref
from typing import Any

from lacuna import _core

# DLPack's numbers for the default streams, which are CUDA's too.
_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2

# Each stream's handle, with the object that keeps it from being destroyed, or None if there is no such object.
Streams = dict[int, object]

# Memory that its borrower has dropped, with the streams on which work may still be queued for it.
returned: collections.deque[tuple[_core.Memory, Streams]] = collections.deque()


@functools.cache
def gpu_number() -> int:
    """The GPU that Lacuna works on, or -1 for the CPU."""
    return _core.gpu_number()


def _current_streams() -> Streams:
    number = gpu_number()
    streams: Streams = {}
    if number < 0:
        return streams
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        # PyTorch never destroys its streams, and making its object for one takes longer than a launch.
        streams[torch._C._cuda_getCurrentRawStream(number)] = torch
    if cupy is not None:
        stream = cupy.cuda.get_current_stream(number)
        streams[stream.ptr] = stream
    streams.pop(0, None)  # CUDA itself orders Lacuna's stream with the default one.
    return streams


def reclaim() -> None:
    """Lets go of returned memory, once Lacuna's stream, which frees it, has been told to wait for the borrower's."""
    while returned:
        try:
            memory, streams = returned.popleft()
        except IndexError:  # Another thread took the last.
            return
        for handle, owner in streams.items():
            if handle == _PER_THREAD_STREAM:  # It may be another thread's, but the legacy stream follows them all.
                _core.wait_for_stream(_LEGACY_STREAM)
            elif owner is None:
                _core.wait_for_all_streams()
            else:
                _core.wait_for_stream(handle)
        del memory


class ordered:
    """Makes the work inside follow what the other libraries have queued, and precede what they queue next."""

    def __enter__(self) -> Streams:
        self._streams: Streams = {}
        if _core.is_recording():  # The loop as a whole is ordered.
            return self._streams
        reclaim()
        self._streams = _current_streams()
        for handle in self._streams:
            _core.wait_for_stream(handle)
        return self._streams

    def __exit__(self, *_: object) -> None:
        for handle in self._streams:
            _core.make_stream_wait(handle)


class _Token:
    """It dies when the borrower drops the memory."""


def _take_back(memory: _core.Memory, streams: Streams) -> None:
    # This runs in the borrower's destructor, on any thread, so it must not wait for Lacuna's queue or call CUDA.
    returned.append((memory, streams | _current_streams()))


def lent(memory: _core.Memory, stream: int | None) -> Any:
    """The memory as a DLPack array, ready on the borrower's stream. It isn't reused until that stream is done with it."""
    token = _Token()
    if gpu_number() >= 0:
        with ordered() as current:
            streams = dict(current)
        # None and 1 are the default stream, and -1 asks for no ordering.
        if stream is not None and stream > _LEGACY_STREAM and stream not in streams:
            _core.make_stream_wait(stream)
            streams[stream] = None
        weakref.finalize(token, _take_back, memory, streams).atexit = False
    return memory.lent(token)
