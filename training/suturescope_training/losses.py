"""Losses. Each takes N x C x H x W logits."""

import torch
from torch import Tensor
from torch.nn import functional as F


def soft_dice(probabilities: Tensor, truth: Tensor, smoothing: float = 1.0) -> Tensor:
    """Each channel's Dice, pooled over the batch. A channel empty in both scores 1."""
    overlap = (probabilities * truth).sum((0, 2, 3))
    return (2 * overlap + smoothing) / (probabilities.sum((0, 2, 3)) + truth.sum((0, 2, 3)) + smoothing)


def stitch_maps_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Binary cross-entropy plus soft Dice on overlapping maps. `targets` is `uint8`, with 255 for wholly inside."""
    truth = targets.float() / 255
    # The vessel fills the picture and the other maps a hundredth of it, so they weigh more.
    weights = torch.tensor([0.7, 3.0, 10.0, 20.0], device=logits.device)
    # The usual stable form, without log1p, which takes ten times as long as log on a CPU.
    size = logits.abs()
    entropy = (size / 2 + logits * (0.5 - truth) - size.sigmoid().log()).mean((0, 2, 3))
    return (entropy * weights).sum() + 2 * (1 - soft_dice(logits.sigmoid(), truth, 20.0)).mean()
