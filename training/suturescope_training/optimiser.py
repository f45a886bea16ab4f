"""Muon for the convolutions and AdamW for the rest. In runs of minutes it learns much more a step than AdamW alone."""

from typing import Any

import torch
from torch import Tensor, nn

ENCODER_PARTS = ("stem.", "stages.")


def _as_matrix(kernel: Tensor) -> Tensor:
    """A channels-last kernel as outputs x everything else, sharing its memory."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


class Optimiser:
    def __init__(self, network: nn.Module, encoder_rate: float, weight_decay: float) -> None:
        self._kernels: list[tuple[Tensor, Tensor]] = []
        matrices: dict[float, list[Tensor]] = {}
        others: dict[float, list[Tensor]] = {}
        for name, weight in network.named_parameters():
            share = encoder_rate if name.startswith(ENCODER_PARTS) else 1.0
            if weight.ndim == 4 and weight.shape[1] > 3 and not name.startswith("head."):
                self._kernels.append((weight, _as_matrix(weight.detach())))
                matrices.setdefault(share, []).append(self._kernels[-1][1])
            else:
                others.setdefault(share, []).append(weight)

        def groups(by_share: dict[float, list[Tensor]]) -> list[dict[str, Any]]:
            return [{"params": weights, "share": share} for share, weights in by_share.items()]

        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups(others), betas=(0.9, 0.99), weight_decay=0, fused=True),
            torch.optim.Muon(groups(matrices), weight_decay=weight_decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        ]

    def step(self, learning_rate: float) -> None:
        for kernel, matrix in self._kernels:
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = learning_rate * group["share"]
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
