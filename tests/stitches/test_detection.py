"""The bundled model, on phantoms that it has not seen."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

import suturescope
from suturescope.ali.assessment import assess
from suturescope.stitches.maps import Core, join_pieces
from suturescope_training import camera
from suturescope_training.phantoms.anastomosis import FRAMINGS, draw_anastomosis
from suturescope_training.phantoms.decoys import DECOYS, draw_decoy


def score(picture, form="BMP"):
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(picture)).save(file, form)
    return suturescope.score(file.getvalue())


def assert_found(result, centers):
    assert result.status == "scored", result.reason
    assert len(result.specimen.centers) == len(centers)
    apart = np.linalg.norm(result.specimen.centers[:, None] - centers, axis=2).min(axis=0)
    assert apart.max() < np.median(np.linalg.norm(np.diff(centers, axis=0), axis=1)) / 5


def test_the_planted_error_is_found_on_its_stitch(oblique):
    result, truth = score(oblique[0]), assess(oblique[1])
    assert_found(result, oblique[1].centers)
    assert [(f.error, f.stitches) for f in result.assessment.findings] == [
        (f.error, f.stitches) for f in truth.findings
    ]
    assert result.assessment.anastomosis.reference_px == pytest.approx(truth.anastomosis.reference_px, rel=0.04)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_most_phantoms_of_each_framing_are_counted_exactly(framing):
    results = [
        (score(picture), truth)
        for picture, truth in (draw_anastomosis(seed, framing=framing) for seed in range(100, 120))
    ]
    assert (
        sum(bool(result.specimen) and len(result.specimen.stitches) == len(truth.stitches) for result, truth in results)
        >= 18
    )
    estimated = [result.assessment.anastomosis.estimated for result, _ in results if result.assessment]
    assert np.mean(estimated) == pytest.approx(int(framing == "tight"), abs=0.2)


def test_all_eight_flips_and_turns_give_the_very_same_measurements():
    picture, _ = draw_anastomosis(21, count=9, framing="tight")
    results = [score(np.rot90(side, turns)) for side in (picture, picture[::-1]) for turns in range(4)]
    assert all(result.assessment.errors == results[0].assessment.errors for result in results)
    lengths = np.array([sorted(stitch.length for stitch in result.specimen.stitches) for result in results])
    assert np.ptp(lengths, axis=0).max() < 0.01


@pytest.mark.parametrize(("degrees", "scale"), [(17, 1), (45, 1), (123, 0.6), (0, 4), (260, 2)])
def test_the_same_stitches_are_found_after_turning_and_resizing(oblique, degrees, scale):
    picture, truth = oblique
    matrix = cv2.getRotationMatrix2D((400, 300), degrees, scale) + np.array(
        [[0, 0, 500 * scale - 400], [0, 0, 500 * scale - 300]]
    )
    moved = camera.compress(cv2.warpAffine(picture, matrix, (int(1000 * scale),) * 2), 70)
    assert_found(score(moved), truth.centers @ matrix[:, :2].T + matrix[:, 2])


@pytest.mark.parametrize("sigma", [1, 2, 3])
def test_defocus_adds_no_error(oblique, sigma):
    assert score(camera.defocus(oblique[0], sigma)).assessment.errors == assess(oblique[1]).errors


def test_a_small_specimen_in_a_48_megapixel_photo_is_found_in_its_own_pixels(oblique):
    picture, truth = oblique
    large = cv2.copyMakeBorder(picture, 1000, 4400, 5000, 2200, cv2.BORDER_CONSTANT, value=picture[5, 5].tolist())
    assert_found(score(large, "JPEG"), truth.centers + np.array([5000, 1000]))


@pytest.mark.parametrize("kind", DECOYS)
def test_what_is_no_anastomosis_is_refused_with_advice(kind):
    results = [score(draw_decoy(seed, kind)[0]) for seed in range(6)]
    assert {result.status for result in results} == {"not_scorable"}
    assert all("photo" in result.reason.casefold() or "Zoom" in result.reason for result in results)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (480, 640)])
@pytest.mark.parametrize("level", [0, 255])
def test_an_empty_picture_of_any_shape_is_refused(shape, level):
    assert score(np.full((*shape, 3), level, np.uint8)).status == "not_scorable"


def test_two_specimens_in_one_photo_are_not_scored_as_one(oblique):
    assert "more than one specimen" in score(np.vstack([oblique[0], oblique[0]])).reason


def test_pieces_end_to_end_are_joined_and_neighbours_are_not():
    def bar(x, top, bottom):
        return Core(np.mgrid[x : x + 5, top:bottom].reshape(2, -1).T + 0.5, 0.9)

    assert sorted(len(core.pixels) for core in join_pieces([bar(0, 0, 9), bar(0, 14, 24), bar(14, 0, 24)], 9)) == [
        95,
        120,
    ]


def test_a_seed_always_draws_the_same_phantom():
    assert np.array_equal(draw_anastomosis(3)[0], draw_anastomosis(3)[0])
