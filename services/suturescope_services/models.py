"""The models that a replica has loaded."""

import threading
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from grpc import StatusCode

from suturescope.errors import InputError
from suturescope.models.card import MODEL_FILES, Task
from suturescope.models.folder import BUNDLED, Model, load_model
from suturescope_services.calls import RefusedError
from suturescope_services.store.blobs import Blobs

MOST_LOADED = 16


class LoadedModels:
    """A stored model's key holds its checksum, so what is loaded under a key is never out of date."""

    def __init__(self, blobs: Blobs, task: Task, threads: int | None) -> None:
        self._blobs, self._task, self._threads = blobs, task, threads
        self._lock = threading.Lock()
        self._cached = lru_cache(MOST_LOADED)(self._load)
        self.get(None)

    def get(self, key: str | None) -> Model:
        with self._lock:
            return self._cached(key)

    def _load(self, key: str | None) -> Model:
        if key is None:
            return load_model(BUNDLED[self._task], self._task, threads=self._threads)
        with TemporaryDirectory() as folder:
            try:
                for name in MODEL_FILES:
                    self._blobs.download(f"{key}/{name}", Path(folder, name))
                return load_model(folder, self._task, threads=self._threads)
            except (InputError, FileNotFoundError):
                raise RefusedError(
                    StatusCode.FAILED_PRECONDITION, "the site's model is missing or damaged; tell its admin"
                ) from None
