"""Erasing: at an admin's request, at the end of a site's retention period, and after a crash."""

import time
from typing import Any

from sqlalchemy import Row, delete, select, union

from suturescope_services.sites import Site
from suturescope_services.store import Store, schema
from suturescope_services.store.database import forget_deleted
from suturescope_services.store.records import write_audit

DAY_S = 86_400


def erase_media(store: Store, media: Row[Any], subject: str) -> None:
    """Files go first, so that an erasure that fails half way can be asked for again."""
    made_from = select(schema.job_media.c.job_id).where(schema.job_media.c.media_id == media.id)
    with store.engine.connect() as connection:
        jobs = connection.scalars(made_from).all()
    for object_id in (media.id, *jobs):
        store.blobs.delete(f"{media.site_id}/{object_id}")
    with store.engine.begin() as connection:
        connection.execute(delete(schema.jobs).where(schema.jobs.c.id.in_(made_from)))
        connection.execute(delete(schema.media).where(schema.media.c.id == media.id))
        write_audit(connection, media.site_id, subject, "erase", media.id, *jobs)
    forget_deleted(store.engine)


def erase_expired(store: Store, site: Site) -> None:
    """Media past the site's retention period, and uploads that were begun a day ago and never finished."""
    media, uploads, now_us = schema.media, schema.uploads, schema.now_us()
    with store.engine.connect() as connection:
        stale = connection.scalars(
            select(uploads.c.id).where(uploads.c.site_id == site.id, uploads.c.created_us < now_us - DAY_S * 10**6)
        ).all()
        oldest_us = now_us - int(site.settings.retention_days * DAY_S * 1e6) if site.settings.retention_days else 0
        expired = connection.execute(
            select(media).where(media.c.site_id == site.id, media.c.created_us < oldest_us)
        ).all()
    for upload_id in stale:
        discard_upload(store, site.id, upload_id)
    for row in expired:
        erase_media(store, row, "retention period")


def discard_upload(store: Store, site_id: str, upload_id: str) -> None:
    store.blobs.delete(f"{site_id}/{upload_id}/chunks")
    with store.engine.begin() as connection:
        connection.execute(delete(schema.uploads).where(schema.uploads.c.id == upload_id))


def erase_orphans(store: Store, site: Site) -> None:
    """Files whose row a crash kept from being written. A day's grace covers any that are being written now."""
    newest: dict[str, float] = {}
    for key, written in store.blobs.list(site.id):
        newest[key.split("/")[1]] = max(written, newest.get(key.split("/")[1], 0))
    tables = schema.media, schema.uploads, schema.jobs
    with store.engine.connect() as connection:
        known = {
            "models",
            *connection.scalars(union(*(select(table.c.id).where(table.c.site_id == site.id) for table in tables))),
        }
    for object_id, written in newest.items():
        if object_id not in known and written < time.time() - DAY_S:
            store.blobs.delete(f"{site.id}/{object_id}")
