"""`compact`: a small ImageNet encoder with a light decoder that keeps thin structures."""

from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from suturescope.errors import InputError

ENCODER = "mobilenetv4_conv_small.e2400_r224_in1k"
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_SPREAD = (58.395, 57.12, 57.375)


def _conv(inputs: int, outputs: int, kernel: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Merge(nn.Module):
    """One step down the decoder: enlarge the coarse features and mix them with the encoder's finer ones."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse, outputs, 1, bias=False)
        self.fine = nn.Conv2d(fine, outputs, 1, bias=False)
        self.mix = _conv(outputs, outputs, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        mixed: Tensor = self.mix(F.interpolate(self.coarse(coarse), scale_factor=2.0) + self.fine(fine))
        return mixed


class Compact(nn.Module):
    """All the work is done at a quarter of the picture's size; the last layer predicts each cell's pixels at once.

    `stride` is how many picture pixels one output pixel spans: 1 for threads and needles, 2 or 4 for organs.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN))
        self.register_buffer("spread", torch.tensor(IMAGENET_SPREAD))
        encoder = timm.create_model(ENCODER)
        self.stem = nn.Sequential(encoder.get_submodule("conv_stem"), encoder.get_submodule("bn1"))
        # The fifth stage only widens the features for a classifier.
        self.stages = nn.ModuleList(list(encoder.get_submodule("blocks").children())[:4])
        self.context = nn.Conv2d(128, 128, 1)
        self.decoder = nn.ModuleList([_Merge(128, 96, 64), _Merge(64, 64, 48), _Merge(48, 32, 32)])
        self.head = nn.Conv2d(32, outputs * (4 // stride) ** 2, 1)
        self.stride = stride
        nn.init.normal_(self.head.weight, std=0.01)

    def load_encoder(self, folder: Path | None = None) -> None:
        """Start from ImageNet weights: `model.safetensors` in a local folder, or else the model hub's."""
        source = {"file": str(folder / "model.safetensors")} if folder else None
        try:
            encoder = timm.create_model(ENCODER, pretrained=True, pretrained_cfg_overlay=source)
        except Exception as error:  # timm passes on whatever its downloader or file reader raises.
            where = folder or f"huggingface.co/timm/{ENCODER}"
            raise InputError(
                f"the encoder's weights could not be loaded from {where} ({type(error).__name__}); "
                f"put model.safetensors of timm/{ENCODER} in a folder and pass it as --encoder"
            ) from error
        self.stem[0].load_state_dict(encoder.get_submodule("conv_stem").state_dict())
        self.stem[1].load_state_dict(encoder.get_submodule("bn1").state_dict())
        for stage, trained in zip(self.stages, encoder.get_submodule("blocks").children(), strict=False):
            stage.load_state_dict(trained.state_dict())

    def encode(self, pictures: Tensor) -> list[Tensor]:
        """Features at 1/4, 1/8, 1/16 and 1/32 of the size of N x H x W x 3 `uint8` pictures."""
        features = [self.stem(((pictures.float() - self.mean) / self.spread).permute(0, 3, 1, 2))]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]

    def decode(self, features: list[Tensor]) -> Tensor:
        *finer, top = features
        top = top + self.context(top.mean((2, 3), keepdim=True))
        for merge, fine in zip(self.decoder, reversed(finer), strict=True):
            top = merge(top, fine)
        return F.pixel_shuffle(self.head(top), 4 // self.stride)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """N x outputs x H / stride x W / stride logits, and N x 160 numbers that sum up how each picture looks.

        H and W are multiples of 32.
        """
        features = self.encode(pictures)
        return self.decode(features), torch.cat([level.detach().mean((2, 3)) for level in features[1:3]], dim=1)
