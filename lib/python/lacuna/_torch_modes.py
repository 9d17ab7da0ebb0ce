"""A value that is held back is computed as on the line that wrote it, whatever modes its first user has set."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch


def _saving_hooks() -> Any:
    return torch._C._autograd._top_saved_tensors_default_hooks(True)


class Modes:
    """Those of PyTorch at the time when it is made. Autocast has had its effect by then."""

    def __init__(self) -> None:
        self.has_gradients, self._hooks = torch.is_grad_enabled(), _saving_hooks()

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if torch.is_inference_mode_enabled():
                stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.set_grad_enabled(self.has_gradients))
            for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
                stack.enter_context(torch.autocast(device, enabled=False))
            # A checkpoint that began later would expect to save the same tensors when it runs again.
            while (hooks := _saving_hooks()) not in (None, self._hooks):
                torch._C._autograd._pop_saved_tensors_default_hooks()
                stack.callback(torch._C._autograd._push_saved_tensors_default_hooks, *hooks)
            yield
