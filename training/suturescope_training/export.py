"""Writing a trained network as a model folder."""

import copy
import logging
import re
import warnings
from pathlib import Path

import onnx
import torch
from safetensors.torch import save_file
from torch import nn

from suturescope.errors import InputError
from suturescope.files import replacing
from suturescope.models.card import CARD_FILE, MODEL_FILES, ONNX_FILE, WEIGHTS_FILE, Card
from suturescope.models.folder import fingerprint


def check_destination(folder: Path) -> None:
    """Saving replaces a folder whole, so it may hold nothing but an earlier model."""
    if folder.exists() and not (folder.is_dir() and {file.name for file in folder.iterdir()} <= MODEL_FILES):
        raise InputError(f"{folder} holds something other than a model; choose a new folder")


def save_model(network: nn.Module, card: Card, folder: Path) -> Card:
    """Write the folder whole or not at all. Returns the card with its checksums."""
    check_destination(folder)
    network = copy.deepcopy(network).cpu().eval()
    with replacing(folder.resolve()) as scratch:
        scratch.mkdir()
        save_file({name: value.contiguous() for name, value in network.state_dict().items()}, scratch / WEIGHTS_FILE)
        _export_onnx(network, scratch / ONNX_FILE)
        card = card.model_copy(
            update={"sha256": {name: fingerprint(scratch / name) for name in (WEIGHTS_FILE, ONNX_FILE)}}
        )
        (scratch / CARD_FILE).write_text(_card_text(card), encoding="utf-8")
    return card


def _card_text(card: Card) -> str:
    """Indented for people, with each list of numbers on one line."""
    text = card.model_dump_json(indent=2, exclude_none=True)
    return re.sub(r"\[\n[-+e0-9.,\s]+\]", lambda numbers: "".join(numbers[0].split()), text) + "\n"


def _export_onnx(network: nn.Module, file: Path) -> None:
    sides = {1: "height", 2: "width"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Tracing takes under a second and records no paths of this machine; torch.export does neither.
        torch.onnx.export(
            network,
            (torch.zeros(1, 64, 96, 3, dtype=torch.uint8),),
            file,
            input_names=["pictures"],
            output_names=["logits", "look"],
            dynamic_axes={"pictures": sides, "logits": {2: "rows", 3: "columns"}},
            opset_version=17,
            dynamo=False,
        )
    onnx.checker.check_model(file)
