"""The Ingestion service's calls."""

import asyncio
import math
from contextlib import suppress
from itertools import count
from typing import Any

from grpc import StatusCode
from sqlalchemy import Row, select, update
from sqlalchemy.exc import IntegrityError

from suturescope import wire
from suturescope.errors import InputError
from suturescope.media.active_area import blanked, boxes_within
from suturescope.media.decoding import DamagedVideoError
from suturescope.media.timeline import TOLERANCE_S, Sampling
from suturescope.reports.pages import jpeg_bytes
from suturescope.v1 import ingestion_pb2 as ingestion
from suturescope_services.administration import Administration
from suturescope_services.background import Background
from suturescope_services.calls import Call, Page, RefusedError, as_refusal
from suturescope_services.ingestion import uploads
from suturescope_services.ingestion.jobs import ACTIVE, JobRunner
from suturescope_services.recordings import StoredVideo, open_stored
from suturescope_services.service import Service
from suturescope_services.settings import Settings
from suturescope_services.store import erasing, schema
from suturescope_services.store.records import Attempt

PAGE_BYTES = 8 << 20
FETCH_BYTES = 2 << 20
MOST_ACTIVE_JOBS = 200
SWEEP_EVERY_S = 10
ORPHANS_EVERY_S = 6 * 3600


class Ingestion(Service):
    name = "ingestion"

    async def __init__(self, settings: Settings) -> None:  # type: ignore[misc]  # Ray Serve awaits it, on the replica's loop.
        super().__init__(settings)
        self._background = Background(16)
        # Enough parts in flight to keep every replica busy, and for autoscaling to see the demand.
        scale = settings.segmentation
        self._runner = JobRunner(self.store, math.ceil(scale.max_replicas * scale.target_ongoing_requests * 0.75))
        self._tasks = [asyncio.create_task(work) for work in (self._runner.run_forever(), self._sweep_forever())]

    def begin_upload(self, call: Call, request: ingestion.BeginUploadRequest) -> ingestion.BeginUploadResponse:
        return uploads.begin(self.store, call, request)

    def upload_chunk(self, call: Call, request: ingestion.UploadChunkRequest) -> ingestion.UploadChunkResponse:
        return uploads.add_chunk(self.store, call, request)

    async def finish_upload(self, call: Call, request: ingestion.FinishUploadRequest) -> ingestion.FinishUploadResponse:
        row = await self._background.run(lambda stop: uploads.finish(self.store, call, request.upload_id, stop))
        return ingestion.FinishUploadResponse(media=_media_message(row))

    def stream_frames(self, call: Call, request: ingestion.StreamFramesRequest, after_s: float | None) -> Page:
        sampling = wire.message_to_sampling(request.sampling)
        with self.store.records(call.caller) as records:
            video = records.media(request.media_id, "video")
            if after_s is None:
                records.log("read frames", video.id)
        resume_s = 0 if after_s is None else after_s + TOLERANCE_S + 1e-6
        if not (left := tuple((max(start, resume_s), end) for start, end in sampling.intervals if end > resume_s)):
            return Page([])
        page, size = Page([]), 0
        with open_stored(self.store.blobs, [StoredVideo.of(video)]) as recording:
            try:
                for frame in recording.frames(Sampling(sampling.fps, left)):
                    jpeg = jpeg_bytes(blanked(frame.read(), call.caller.site.settings.blank_video), 92)
                    page.messages.append(
                        ingestion.StreamFramesResponse(frame=frame.number, time_s=frame.time_s, jpeg=jpeg)
                    )
                    page, size = page._replace(cursor=frame.time_s), size + len(jpeg)
                    if size > PAGE_BYTES:
                        return page
            except DamagedVideoError as error:
                if not page.messages:
                    raise RefusedError(StatusCode.DATA_LOSS, str(error)) from None
                return page
        return page._replace(cursor=None)

    async def start_video_job(
        self, call: Call, request: ingestion.StartVideoJobRequest
    ) -> ingestion.StartVideoJobResponse:
        job = await self.on_thread(None, call, lambda: self._queue(call, request))
        self._runner.wake.set()
        return ingestion.StartVideoJobResponse(job=_job_message(job))

    def watch_video_job(
        self, call: Call, request: ingestion.WatchVideoJobRequest, last: ingestion.VideoJob | None
    ) -> Page:
        with self.store.records(call.caller) as records:
            row = records.get(schema.jobs, request.job_id, "job")
            if last is None:
                records.log("read job", row.id)
        job = _job_message(row)
        return Page(
            [] if job == last else [ingestion.WatchVideoJobResponse(job=job)],
            job if row.state in ACTIVE else None,
            0.25,
        )

    def cancel_video_job(
        self, call: Call, request: ingestion.CancelVideoJobRequest
    ) -> ingestion.CancelVideoJobResponse:
        jobs = schema.jobs
        with self.store.records(call.caller) as records:
            job = records.get(jobs, request.job_id, "job")
            records.connection.execute(
                update(jobs).where(jobs.c.id == job.id, jobs.c.state.in_(ACTIVE)).values(state="cancelled")
            )
            records.log("cancel job", job.id)
            return ingestion.CancelVideoJobResponse(job=_job_message(records.get(jobs, job.id, "job")))

    def fetch_video_job(self, call: Call, request: ingestion.FetchVideoJobRequest, offset: int | None) -> Page:
        with self.store.records(call.caller) as records:
            job = records.get(schema.jobs, request.job_id, "job")
            if offset is None:
                records.log("read outputs", job.id)
        key = f"{job.site_id}/{job.id}/outputs.zip"
        if job.state != "finished" or not (size := self.store.blobs.size(key)):
            raise RefusedError(StatusCode.FAILED_PRECONDITION, f"the job is {job.state}, and has no outputs")
        end = min((offset or 0) + FETCH_BYTES, size)
        return Page(
            [ingestion.FetchVideoJobResponse(data=self.store.blobs.get_range(key, offset or 0, end))],
            end if end < size else None,
        )

    def list_media(self, call: Call, request: ingestion.ListMediaRequest) -> ingestion.ListMediaResponse:
        conditions = [schema.media.c.trainee == call.trainee(request.trainee)] if request.trainee else []
        with self.store.records(call.caller) as records:
            rows, token = records.page(schema.media, conditions, request.page_size, request.page_token)
            listed = {row.id: _media_message(row) for row in rows}
            for link in records.connection.execute(
                select(schema.job_media).where(schema.job_media.c.media_id.in_(listed))
            ):
                listed[link.media_id].job_ids.append(link.job_id)
            records.log("list media", *listed)
        return ingestion.ListMediaResponse(media=listed.values(), next_page_token=token)

    def erase_media(self, call: Call, request: ingestion.EraseMediaRequest) -> ingestion.EraseMediaResponse:
        with self.store.records(call.caller) as records:
            media = records.get(schema.media, request.media_id, "photo or video")
        erasing.erase_media(self.store, media, call.caller.subject)
        return ingestion.EraseMediaResponse()

    def _queue(self, call: Call, request: ingestion.StartVideoJobRequest) -> Row[Any]:
        """The site's model and blanked regions are fixed now, so that a job ends as it began."""
        options, attempt, settings = (
            wire.message_to_options(request),
            Attempt.of(call.caller, request),
            call.caller.site.settings,
        )
        if not 0 < len(request.media_ids) <= wire.MOST_LISTED:
            raise InputError(f"a job needs 1 to {wire.MOST_LISTED} videos")
        with suppress(IntegrityError), self.store.records(call.caller) as records:
            videos = [records.media(media_id, "video") for media_id in request.media_ids]
            if len({video.trainee for video in videos}) > 1:
                raise InputError("the parts of one operation must belong to one trainee")
            size = videos[0].width, videos[0].height
            for box in filter(None, (options.crop, *options.blank)):
                box.within(size)
            for box in boxes_within(settings.blank_video, size):
                request.blank.add(**box._asdict())
            if records.count(schema.jobs, schema.jobs.c.state.in_(ACTIVE)) >= MOST_ACTIVE_JOBS:
                raise RefusedError(StatusCode.RESOURCE_EXHAUSTED, f"there are already {MOST_ACTIVE_JOBS} jobs waiting")
            fresh = {"state": "queued", "progress": 0, "outcome": "", "attempts": 0, "runner": "", "leased_until_us": 0}
            records.add(
                schema.jobs,
                attempt,
                videos[0].trainee,
                request=request.SerializeToString(),
                model=settings.video_model,
                **fresh,
            )
            records.connection.execute(
                schema.job_media.insert(), [{"job_id": attempt.id, "media_id": each} for each in {*request.media_ids}]
            )
            records.log("start job", attempt.id, *request.media_ids)
        with self.store.records(call.caller) as records:
            return records.earlier(schema.jobs, attempt) or records.get(schema.jobs, attempt.id, "video")

    async def _sweep_forever(self) -> None:
        def sweep(with_orphans: bool) -> None:
            for site in Administration(self.store).sites():
                erasing.erase_expired(self.store, site)
                if with_orphans:
                    erasing.erase_orphans(self.store, site)

        for turn in count():
            try:
                await asyncio.to_thread(sweep, turn % (ORPHANS_EVERY_S // SWEEP_EVERY_S) == 0)
            except Exception as error:
                as_refusal(error)
            await asyncio.sleep(SWEEP_EVERY_S)


def _media_message(row: Row[Any]) -> ingestion.Media:
    facts = {name: getattr(row, name) for name in ("id", "trainee", "width", "height", "duration_s", "damage")}
    media = ingestion.Media(kind=ingestion.MediaKind.Value(f"MEDIA_KIND_{row.kind.upper()}"), **facts)
    media.create_time.FromMicroseconds(row.created_us)
    return media


def _job_message(row: Row[Any]) -> ingestion.VideoJob:
    outcome = {"summary_json" if row.state == "finished" else "failure": row.outcome}
    return ingestion.VideoJob(
        id=row.id, state=ingestion.JobState.Value(f"JOB_STATE_{row.state.upper()}"), progress=row.progress, **outcome
    )
