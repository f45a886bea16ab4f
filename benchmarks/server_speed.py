"""The server beside the library, on the same cores."""

import itertools
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import median_s
from video_speed import FRAMES, make_clip, repeated

import suturescope
from suturescope.media.timeline import Sampling
from suturescope.media.video import open_recording
from suturescope.reports.pages import jpeg_bytes
from suturescope.segmentation.options import Options
from suturescope_training.phantoms.anastomosis import draw_anastomosis

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import Server


def main(folder: Path) -> None:
    photos = itertools.cycle(
        [jpeg_bytes(draw_anastomosis(700 + seed, framing="whole", size=(1024, 768))[0], 92) for seed in range(20)]
    )
    clip = make_clip(folder / "clip.mp4", None)
    frames = [jpeg_bytes(frame.read()) for frame in open_recording([clip]).frames(Sampling(None))]
    local_frame = median_s(lambda: suturescope.segment(clip, folder / "out", fps=None, overlay=False), 1) / FRAMES
    start = time.perf_counter()
    with Server(folder) as server:
        ready = time.perf_counter() - start
        idle = sum(process.memory_full_info().pss for process in server.family())
        print(f"ready in {ready:.0f} s, idle at {idle / 1e9:.2f} GB (proportional set size)")
        client = server.new_site().client()
        # In turns, so that a slow spell of the machine falls on both alike.
        sides = (lambda: suturescope.score(next(photos)), lambda: client.score_photo(next(photos)))
        rounds = [[median_s(side, 19) for side in sides] for _ in range(5)]
        local_photo, photo = np.median(rounds, axis=0)
        print(
            f"photo: {photo * 1000:.1f} ms, library {local_photo * 1000:.1f} ms: {(photo - local_photo) * 1000:+.1f} ms"
        )
        frame = median_s(lambda: list(client.segment_stream(frames[:300])), 1) / 300
        print(f"stream: {1 / frame:.0f} frames a second, library {1 / local_frame:.0f}: {local_frame / frame:.0%}")
        job = client.start_job([client.upload(repeated(clip, 30), "video").id], Options(Sampling(None)))
        time.sleep(3)
        busy = median_s(lambda: client.score_photo(next(photos)), 100)
        print(f"photo beside a video job: {busy * 1000:.1f} ms, {busy / photo:.1f} times idle")
        assert client.cancel_job(job.id).progress < 1


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
