"""The async client."""

import asyncio
import hashlib
import json
import uuid
import zipfile
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Literal, Self

from suturescope import wire
from suturescope.client.connection import Connection
from suturescope.errors import InputError
from suturescope.media.timeline import Sampling
from suturescope.segmentation.options import Options
from suturescope.segmentation.outputs import check_out_folder, publish, staging
from suturescope.segmentation.result import VideoResult, source_name
from suturescope.shapes import Specimen
from suturescope.v1 import ingestion_pb2 as ingestion
from suturescope.v1 import ingestion_pb2_grpc, scoring_pb2_grpc, segmentation_pb2_grpc, stitch_detection_pb2_grpc
from suturescope.v1 import scoring_pb2 as scoring
from suturescope.v1 import segmentation_pb2 as segmentation
from suturescope.v1 import stitch_detection_pb2 as detection
from suturescope.v1.shapes_pb2 import Photo

CHUNK_BYTES = 4 << 20


class AsyncClient:
    """Make it inside the event loop that will use it. A refused call raises `ServerError`.

    `token`, `ca` and `identity` (a certificate and its key, for mutual TLS) default to the environment's
    `SUTURESCOPE_TOKEN`, `SUTURESCOPE_CA`, `SUTURESCOPE_CLIENT_CERT` and `SUTURESCOPE_CLIENT_KEY`. A call is repeated
    for up to `patience_s` while the server is unavailable or over its rate limit.
    """

    def __init__(
        self,
        address: str,
        token: str | None = None,
        *,
        ca: Path | None = None,
        identity: tuple[Path, Path] | None = None,
        patience_s: float = 20,
    ) -> None:
        self._connection = connection = Connection(address, token, ca, identity, patience_s)
        self._call, self._stream = connection.call, connection.stream
        self._ingestion = ingestion_pb2_grpc.IngestionServiceStub(connection.channel)
        self._segmentation = segmentation_pb2_grpc.SegmentationServiceStub(connection.channel)
        self._detection = stitch_detection_pb2_grpc.StitchDetectionServiceStub(connection.channel)
        self._scoring = scoring_pb2_grpc.ScoringServiceStub(connection.channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.channel.close()

    async def score_photo(
        self, photo: Path | bytes, *, expected_stitches: int | None = None, trainee: str = "", request_id: str = ""
    ) -> scoring.Assessment:
        """Score a photo and store the assessment. `wire.message_to_result` turns it into a `PhotoResult`."""
        request = scoring.ScorePhotoRequest(
            photo=await self._photo(photo, trainee),
            expected_stitches=expected_stitches or 0,
            trainee=trainee,
            request_id=request_id or uuid.uuid4().hex,
        )
        return (await self._call(self._scoring.ScorePhoto, request)).assessment

    async def score_shapes(self, specimen: Specimen, expected_stitches: int | None = None) -> scoring.Assessment:
        request = scoring.ScoreShapesRequest(
            specimen=wire.specimen_to_message(specimen), expected_stitches=expected_stitches or 0
        )
        return (await self._call(self._scoring.ScoreShapes, request)).assessment

    async def detect_stitches(self, photo: Path | bytes) -> detection.DetectStitchesResponse:
        return await self._call(
            self._detection.DetectStitches, detection.DetectStitchesRequest(photo=await self._photo(photo))
        )

    async def get_assessment(self, assessment_id: str) -> scoring.Assessment:
        return (
            await self._call(self._scoring.GetAssessment, scoring.GetAssessmentRequest(id=assessment_id))
        ).assessment

    async def list_assessments(
        self, trainee: str = "", start: datetime | None = None, end: datetime | None = None, page_size: int = 200
    ) -> AsyncIterator[scoring.Assessment]:
        """Every match, newest first. A time without a zone is UTC."""
        request = scoring.ListAssessmentsRequest(trainee=trainee, page_size=page_size)
        for stamp, moment in ((request.start_time, start), (request.end_time, end)):
            if moment:
                stamp.FromDatetime(moment)
        while True:
            page = await self._call(self._scoring.ListAssessments, request)
            for assessment in page.assessments:
                yield assessment
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def upload(
        self,
        file: Path,
        kind: Literal["photo", "video"],
        trainee: str = "",
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> ingestion.Media:
        """Send a file, or the rest of it if an earlier try broke off. Its name is not sent."""
        with file.open("rb") as opened:
            digest = (await asyncio.to_thread(hashlib.file_digest, opened, "sha256")).hexdigest()
            size = file.stat().st_size
            request_id = hashlib.sha256(f"{digest} {kind} {trainee}".encode()).hexdigest()
            begin = ingestion.BeginUploadRequest(
                kind=ingestion.MediaKind.Value(f"MEDIA_KIND_{kind.upper()}"),
                size_bytes=size,
                sha256=digest,
                trainee=trainee,
                request_id=request_id,
            )
            begun = await self._call(self._ingestion.BeginUpload, begin)
            offset = begun.received_bytes
            while offset < size:
                opened.seek(offset)
                chunk = ingestion.UploadChunkRequest(
                    upload_id=begun.upload_id, offset=offset, data=opened.read(CHUNK_BYTES)
                )
                offset = (await self._call(self._ingestion.UploadChunk, chunk)).received_bytes
                on_progress(offset / size)
        return (
            await self._call(self._ingestion.FinishUpload, ingestion.FinishUploadRequest(upload_id=begun.upload_id))
        ).media

    async def list_media(self, trainee: str = "") -> AsyncIterator[ingestion.Media]:
        request = ingestion.ListMediaRequest(trainee=trainee, page_size=200)
        while True:
            page = await self._call(self._ingestion.ListMedia, request)
            for media in page.media:
                yield media
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def erase(self, media_id: str) -> None:
        await self._call(self._ingestion.EraseMedia, ingestion.EraseMediaRequest(media_id=media_id))

    def stream_frames(
        self, media_id: str, sampling: Sampling | None = None
    ) -> AsyncIterator[ingestion.StreamFramesResponse]:
        request = ingestion.StreamFramesRequest(
            media_id=media_id, sampling=wire.sampling_to_message(sampling or Sampling())
        )
        return self._stream(self._ingestion.StreamFrames, request)

    async def segment_frame(self, image: bytes, allow_unfamiliar: bool = False) -> segmentation.SegmentedFrame:
        """`wire.message_to_runs(frame.mask).mask()` gives its mask as an array."""
        request = segmentation.SegmentFrameRequest(image=image, allow_unfamiliar=allow_unfamiliar)
        return (await self._call(self._segmentation.SegmentFrame, request)).frame

    def segment_stream(
        self,
        images: Iterable[bytes] | AsyncIterable[bytes],
        *,
        drop_stale: bool = False,
        allow_unfamiliar: bool = False,
    ) -> AsyncIterator[segmentation.SegmentStreamResponse]:
        """One response for each image, in order, numbered from 0."""

        async def requests() -> AsyncIterator[segmentation.SegmentStreamRequest]:
            sequence = 0
            async for image in images if isinstance(images, AsyncIterable) else _off_the_loop(images):
                yield segmentation.SegmentStreamRequest(
                    sequence=sequence, image=image, drop_if_stale=drop_stale, allow_unfamiliar=allow_unfamiliar
                )
                sequence += 1

        return self._stream(self._segmentation.SegmentStream, requests())

    async def start_job(
        self, media_ids: Sequence[str], options: Options | None = None, request_id: str = ""
    ) -> ingestion.VideoJob:
        request = wire.options_to_message(options or Options())
        request.MergeFrom(
            ingestion.StartVideoJobRequest(media_ids=media_ids, request_id=request_id or uuid.uuid4().hex)
        )
        return (await self._call(self._ingestion.StartVideoJob, request)).job

    async def watch_job(self, job_id: str) -> AsyncIterator[ingestion.VideoJob]:
        async for response in self._stream(
            self._ingestion.WatchVideoJob, ingestion.WatchVideoJobRequest(job_id=job_id)
        ):
            yield response.job

    async def cancel_job(self, job_id: str) -> ingestion.VideoJob:
        return (await self._call(self._ingestion.CancelVideoJob, ingestion.CancelVideoJobRequest(job_id=job_id))).job

    async def finish_job(
        self, job_id: str, out: Path, source: str = "", on_progress: Callable[[float], None] = lambda share: None
    ) -> VideoResult:
        """Wait for a job, and put its outputs in `out` as `suturescope.segment` would."""

        async def attempt() -> VideoResult:
            async for job in self.watch_job(job_id):
                on_progress(job.progress)
            if job.state != ingestion.JOB_STATE_FINISHED:
                return VideoResult(source or job_id, "error", None, (), job.failure or "the job was cancelled")
            result = replace(VideoResult.from_dict(json.loads(job.summary_json)), source=source or job_id)
            if not result.measures:
                return result
            with staging(out) as folder, TemporaryFile() as archive:
                async for part in self._stream(
                    self._ingestion.FetchVideoJob, ingestion.FetchVideoJobRequest(job_id=job_id)
                ):
                    archive.write(part.data)
                await asyncio.to_thread(zipfile.ZipFile(archive).extractall, folder)
                return publish(result, folder)

        check_out_folder(out)
        return await self._connection.patiently(attempt)

    async def segment(
        self,
        video: Sequence[Path],
        out: Path,
        options: Options | None = None,
        *,
        folder_fps: float = 10,
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> VideoResult:
        """Upload a recording's files or its folder of frames, run a job, and fetch the outputs."""
        from suturescope.media.video import as_video_files

        check_out_folder(out)
        try:
            with TemporaryDirectory() as scratch:
                files = await asyncio.to_thread(as_video_files, video, folder_fps, Path(scratch))
                media = [
                    await self.upload(file, "video", on_progress=lambda share: on_progress(share / 5)) for file in files
                ]
        except InputError as error:
            return VideoResult(source_name(video), "error", None, (), str(error))
        job = await self.start_job([each.id for each in media], options)
        return await self.finish_job(job.id, out, source_name(video), lambda share: on_progress(0.2 + 0.8 * share))

    async def _photo(self, photo: Path | bytes, trainee: str = "") -> Photo:
        if (len(photo) if isinstance(photo, bytes) else photo.stat().st_size) <= wire.MOST_INLINE_BYTES:
            return Photo(data=photo if isinstance(photo, bytes) else photo.read_bytes())
        with TemporaryDirectory() as scratch:
            if isinstance(photo, bytes):
                Path(scratch, "photo").write_bytes(photo)
            return Photo(
                media_id=(
                    await self.upload(Path(scratch, "photo") if isinstance(photo, bytes) else photo, "photo", trainee)
                ).id
            )


async def _off_the_loop(images: Iterable[bytes]) -> AsyncIterator[bytes]:
    """A camera's iterator blocks until its next frame, which must not hold up the responses."""
    remaining = iter(images)
    while (image := await asyncio.to_thread(next, remaining, None)) is not None:
        yield image
