"""The torch engine: half precision and CUDA graphs on a GPU, plain float32 elsewhere."""

import threading
from typing import NamedTuple

import torch
from torch import Tensor, nn

from suturescope.arrays import Array
from suturescope.models.engines import Prediction

GRAPH_AFTER_REPEATS = 3


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    pictures: Tensor
    outputs: tuple[Tensor, Tensor]


class TorchEngine:
    """Once one size keeps coming, as a video's frames do, its kernels are recorded and replayed as a CUDA graph."""

    def __init__(self, network: nn.Module, device: str | torch.device) -> None:
        self._device = torch.device(device)
        self._network = network.to(self._device).eval()
        self._lock = threading.Lock()
        self._shape, self._repeats = torch.Size(), 0
        self._recording: _Recording | None = None

    def __call__(self, picture: Array) -> Prediction:
        pictures = torch.tensor(picture)[None]
        with self._lock, torch.inference_mode():
            if pictures.shape != self._shape:
                self._shape, self._repeats, self._recording = pictures.shape, 0, None
            self._repeats += 1
            if self._device.type == "cuda" and self._repeats > GRAPH_AFTER_REPEATS:
                self._recording = self._recording or self._record(pictures.to(self._device))
                self._recording.pictures.copy_(pictures)
                self._recording.graph.replay()
                logits, look = self._recording.outputs
            else:
                logits, look = self._forward(pictures.to(self._device))
            return Prediction(logits[0].float().contiguous().cpu().numpy(), look[0].float().cpu().numpy())

    def _forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cuda", torch.float16, enabled=self._device.type == "cuda", cache_enabled=False):
            logits, look = self._network(pictures)
        return logits, look

    def _record(self, pictures: Tensor) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            outputs = self._forward(pictures)
        return _Recording(graph, pictures, outputs)
