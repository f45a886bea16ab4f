import subprocess
import sys

import pytest
from hypothesis import settings
from PIL import Image

from suturescope_training.phantoms.anastomosis import draw_anastomosis
from suturescope_training.phantoms.samples import write_clip
from suturescope_training.phantoms.suturing import SuturingClip

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--infra", action="store_true", help="Use PostgreSQL and S3, and run the tests marked infra.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--infra"):
        items[:] = [item for item in items if not item.get_closest_marker("infra")]


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in a scratch folder."""

    def run(*arguments, prefix=(), **options):
        command = [*prefix, sys.executable, "-m", "suturescope", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False, **options)

    return run


@pytest.fixture(scope="session")
def oblique():
    """A whole specimen of eight stitches whose only error is one oblique stitch, and its exact shapes."""
    return draw_anastomosis(11, count=8, planted=["oblique_stitch"], framing="whole", backdrop="blue", size=(800, 600))


@pytest.fixture
def photo_file(oblique, tmp_path):
    Image.fromarray(oblique[0]).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.fixture(scope="session")
def clip():
    return SuturingClip(4, passes=2)


@pytest.fixture(scope="session")
def clip_file(clip, tmp_path_factory):
    return write_clip(clip, tmp_path_factory.mktemp("clip") / "clip.mp4", fps=10)
