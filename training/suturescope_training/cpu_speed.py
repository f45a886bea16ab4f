"""Two changes that shorten a training step on a CPU and leave its result alone."""

import ctypes
import platform

import torch
from torch import Tensor, nn


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, only to fault it in again a step later."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 28)


class _FullPrecisionConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


def quicken_depthwise(network: nn.Module) -> None:
    """Run wide and strided depthwise layers in float32: oneDNN's bfloat16 gradients for them are 50 times slower."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.groups > 1 and (layer.kernel_size, layer.stride) != ((3, 3), (1, 1)):
            layer.__class__ = _FullPrecisionConv
