"""Keeps Lacuna's CUDA stream in step with those of CuPy and PyTorch."""

import contextlib
import functools
import sys
from collections.abc import Iterator

from lacuna import _core


@functools.cache
def gpu_number() -> int:
    """The GPU that Lacuna works on, or -1 for the CPU."""
    return _core.gpu_number()


def _current_streams() -> set[int]:
    number = gpu_number()
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    streams = set()
    if number >= 0 and cupy is not None:
        streams.add(cupy.cuda.get_current_stream(number).ptr)
    if number >= 0 and torch is not None and torch.cuda.is_initialized():
        streams.add(torch.cuda.current_stream(number).cuda_stream)
    # CUDA itself orders Lacuna's stream with the default one.
    return streams - {0}


@contextlib.contextmanager
def ordered() -> Iterator[None]:
    """Makes the work inside follow what the other libraries have queued, and precede what they queue next."""
    streams = _current_streams()
    for stream in streams:
        _core.wait_for_stream(stream)
    try:
        yield
    finally:
        for stream in streams:
            _core.make_stream_wait(stream)
