import io

import grpc
import pytest
from PIL import Image
from servers import Postgres, Seaweed, Server

from suturescope.reports.pages import jpeg_bytes
from suturescope_training.phantoms.samples import write_clip
from suturescope_training.phantoms.suturing import SuturingClip


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    program = Postgres(tmp_path_factory.mktemp("postgres"))
    yield program
    program.stop()


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    program = Seaweed(tmp_path_factory.mktemp("seaweed"))
    yield program
    program.kill()


@pytest.fixture(scope="session")
def storage(request):
    """Makes the settings for an empty store: SQLite and a folder or, with --infra, PostgreSQL and S3."""
    if not request.config.getoption("--infra"):
        return dict
    postgres, seaweed = request.getfixturevalue("postgres"), request.getfixturevalue("seaweed")
    return lambda: {"database_url": postgres.new_database(), "s3": seaweed.settings}


@pytest.fixture(scope="session")
def server(storage, tmp_path_factory):
    fixed = {"max_replicas": 1}
    with Server(
        tmp_path_factory.mktemp("server"), segmentation=fixed, detection=fixed, scoring=fixed, **storage()
    ) as running:
        yield running


@pytest.fixture
def site(server):
    return server.new_site()


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as opened:
        yield opened


@pytest.fixture(scope="session")
def photo(oblique):
    """A JPEG with a name and a position in its EXIF."""
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x013B], exif[0x8825] = "Patient Zero", {1: "N", 2: (46.0, 46.0, 0.0)}
    Image.fromarray(oblique[0]).save(file, "JPEG", quality=92, exif=exif)
    return file.getvalue()


@pytest.fixture(scope="session")
def frames(clip):
    return [jpeg_bytes(clip.frame(number / 3)[0]) for number in range(12)]


@pytest.fixture(scope="session")
def long_clip(tmp_path_factory):
    """Long enough for a job to be split into three parts."""
    return write_clip(SuturingClip(7, passes=6, size=(320, 240)), tmp_path_factory.mktemp("long") / "long.mp4", fps=12)
