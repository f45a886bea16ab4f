"""Video segmentation beside one pass of an nnU-Net 2D network, and its memory.

    python benchmarks/video_speed.py [MODEL VIDEO]

With a model and footage that it knows, that footage is re-encoded at 896x720. Without, a phantom clip is used.
"""

import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import torch
from measuring import SUTURESCOPE, median_s, seconds_and_peak_mb

from suturescope import segment
from suturescope.media.encoding import h264_file
from suturescope.media.timeline import Sampling
from suturescope.media.video import open_recording
from suturescope.models.folder import BUNDLED, find_model, load_model
from suturescope.networks import load_network
from suturescope_training.phantoms.samples import write_clip
from suturescope_training.phantoms.suturing import SuturingClip

SIZE, FPS, FRAMES = (896, 720), 30, 600


def nnunet_s() -> float:
    """The network that nnU-Net plans for 896x768 pictures, from its own library: 8 stages, 46 million weights."""
    from dynamic_network_architectures.architectures.unet import PlainConvUNet

    network = PlainConvUNet(
        3, 8, [32, 64, 128, 256, 512, 512, 512, 512], torch.nn.Conv2d, 3, [1] + [2] * 7, 2, 3, 2,
        conv_bias=True, norm_op=torch.nn.InstanceNorm2d, norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU, nonlin_kwargs={"inplace": True},
    ).eval()  # fmt: skip
    with torch.inference_mode():
        return median_s(lambda: network(torch.randn(1, 3, 768, 896)), 3)


def make_clip(path: Path, footage: Path | None) -> Path:
    if footage is None:
        return write_clip(SuturingClip(700, passes=FRAMES // FPS // 4, size=SIZE), path, FPS)
    with h264_file(path, SIZE, 1 / FPS, preset="veryfast") as write:
        for frame in islice(open_recording([footage]).frames(Sampling(None)), FRAMES):
            write(cv2.resize(frame.read(), SIZE), frame.number / FPS)
    return path


def repeated(clip: Path, times: int) -> Path:
    """One long video made of a clip's own packets."""
    path = clip.with_name(f"times-{times}.mp4")
    with av.open(str(path), "w") as long:
        for turn in range(times):
            with av.open(str(clip)) as short:
                source = short.streams.video[0]
                stream = long.streams.video[0] if turn else long.add_stream_from_template(source)
                shift = round(turn * FRAMES / FPS / source.time_base)
                for packet in (packet for packet in short.demux(source) if packet.size):
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    long.mux(packet)
    return path


def cuda(name: str) -> None:
    if not torch.cuda.is_available():
        print("No GPU, so the CUDA benchmark is skipped.")
        return
    model, picture = load_model(name, device="cuda"), SuturingClip(700).frame(0)[0]
    stock = load_network(find_model(name), model.card).cuda()
    with torch.inference_mode():
        plain = median_s(lambda: stock(torch.from_numpy(picture)[None].cuda())[0].cpu(), 200)
    ours = median_s(lambda: model.engine(picture), 200)
    print(f"{torch.cuda.get_device_name()}, 640x480: engine {ours * 1000:.2f} ms, stock PyTorch {plain * 1000:.2f} ms")


def main(folder: Path, name: str, footage: Path | None) -> None:
    clip, model = make_clip(folder / "clip.mp4", footage), load_model(name, device="cpu", threads=1)
    peer = nnunet_s()
    print(f"nnU-Net 2D, one pass: {peer * 1000:.0f} ms")
    for overlay in (False, True):
        assert (
            segment(clip, folder / "out", model=model, intervals=[(0, 2)], overlay=overlay).measures.unfamiliar_s == 0
        )
        frame = median_s(lambda: segment(clip, folder / "out", model=model, fps=None, overlay=overlay), 1) / FRAMES  # noqa: B023
        print(f"overlay={overlay}: {1 / frame:.0f} frames a second, {peer / frame:.0f} times nnU-Net")
    cuda(name)
    for minutes in (2, 20):
        command = [
            *SUTURESCOPE,
            "segment",
            repeated(clip, minutes * 60 * FPS // FRAMES),
            "--out",
            folder / "out",
            "--model",
            name,
        ]
        print("{} minutes at the default settings: {:.0f} s, {:.0f} MB".format(minutes, *seconds_and_peak_mb(*command)))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), *((sys.argv[1], Path(sys.argv[2])) if sys.argv[1:] else (BUNDLED["segmentation"], None)))
