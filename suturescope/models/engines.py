"""Engines run a model's network. ONNX Runtime serves a CPU and torch a CUDA device, behind one call."""

import os
from ctypes import CDLL
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeAlias

import onnxruntime

from suturescope.arrays import Array
from suturescope.errors import InputError
from suturescope.models.card import ONNX_FILE, Card
from suturescope.parallel import CORES

Device: TypeAlias = Literal["auto", "cpu", "cuda"]


class Prediction(NamedTuple):
    logits: Array
    """Classes x H / stride x W / stride, `float32`."""
    look: Array
    """A vector that sums up how the picture looks."""


class Engine(Protocol):
    def __call__(self, picture: Array) -> Prediction:
        """Run one RGB picture whose sides are multiples of 32. Several threads may call at once."""


class OnnxEngine:
    def __init__(self, folder: Path, threads: int | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or CORES
        options.log_severity_level = 3
        # Idle threads would spin on the cores that decoding and drawing need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # A memory plan is kept for each input size, and photos come in every size.
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(folder / ONNX_FILE, options, ["CPUExecutionProvider"])

    def __call__(self, picture: Array) -> Prediction:
        logits, look = self._session.run(None, {"pictures": picture[None]})
        return Prediction(logits[0], look[0])


def cuda_is_usable() -> bool:
    """Whether torch can use a GPU. Without a driver that sees one, this answers without importing torch."""
    try:
        driver = CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    if driver.cuInit(0) != 0 or not all(find_spec(name) for name in ("torch", "timm", "safetensors")):
        return False
    import torch

    return torch.cuda.is_available()


def open_engine(folder: Path, card: Card, device: Device, threads: int | None = None) -> Engine:
    if device != "cpu" and cuda_is_usable():
        from suturescope.networks import load_network
        from suturescope.networks.engine import TorchEngine

        return TorchEngine(load_network(folder, card), "cuda")
    if device == "cuda":
        raise InputError("no CUDA device can be used: it needs an NVIDIA GPU, its driver and the train extra")
    return OnnxEngine(folder, threads)
