"""Checkpoints: one safetensors file, replaced in one step, used only by the run that it belongs to."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from earmark.files import write_file
from earmark.model.storage import tensors_of
from earmark.progress import log

History = list[dict[str, Any]]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: str
    """A fingerprint of the recipe, seed and data."""

    def save(self, method: nn.Module, optimiser: torch.optim.Optimizer, history: History) -> None:
        tensors = {f"method/{name}": value for name, value in tensors_of(method).items()}
        for number, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{name}": value.cpu().contiguous() for name, value in state.items()}
        write_file(self.path, safetensors.torch.save(tensors, {"run": self.run, "history": json.dumps(history)}))

    def restore(self, method: nn.Module, optimiser: torch.optim.Optimizer) -> History:
        """The history so far, which is empty if there is nothing to resume."""
        if not self.path.exists():
            return []
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                notes = file.metadata() or {}
            tensors = safetensors.torch.load_file(self.path)
        except safetensors.SafetensorError:
            notes = {}
        if notes.get("run") != self.run:
            log.warning("Starting afresh: %s is damaged, or has other settings or data.", self.path)
            return []
        parts: dict[str, dict[str, torch.Tensor]] = {}
        for key, value in tensors.items():
            owner, _, name = key.partition("/")
            parts.setdefault(owner, {})[name] = value
        method.load_state_dict(parts.pop("method"))
        # The fused optimiser pairs values by their place in memory, so its state must be laid out as the weights are.
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        state = {
            int(number): {
                name: torch.empty_like(weights[int(number)]).copy_(value) if value.ndim else value.clone()
                for name, value in saved.items()
            }
            for number, saved in parts.items()
        }
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        history = json.loads(notes["history"])
        log.info("Resuming from step %d.", history[-1]["step"])
        return history
