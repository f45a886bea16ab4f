"""The networks, in torch. Only training and the CUDA engine import this package."""

from collections.abc import Callable
from pathlib import Path

from safetensors.torch import load_file

from suturescope.models.card import WEIGHTS_FILE, Card
from suturescope.networks.compact import Compact

ARCHITECTURES: dict[str, Callable[[int, int], Compact]] = {"compact": Compact}
"""Each takes the number of output channels and the output stride."""


def load_network(folder: Path, card: Card) -> Compact:
    network = ARCHITECTURES[card.arch](card.outputs, card.stride)
    network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return network.eval()
