"""Losses and metrics on tiny inputs, against numbers worked out by hand."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from suturescope.labels.marks import turned_box
from suturescope.shapes import Specimen, Stitch
from suturescope_training.losses import segmentation_loss, stitch_maps_loss
from suturescope_training.metrics import confusion, scores
from suturescope_training.stitches.grading import Grade, stitch_figures


def test_scores_are_pooled_and_leave_out_what_is_absent_from_both():
    truth = np.array([[0, 0, 0, 0, 1, 1, 255]], np.uint8)
    found = np.array([[0, 0, 0, 2, 1, 0, 1]], np.uint8)
    result = scores(confusion(truth, found, 4), ["background", "needle", "imagined", "absent"])
    assert [each["dice"] for each in result["classes"].values()] == [6 / 8, 2 / 3, 0, None]
    assert (result["miou"], result["mdice"]) == pytest.approx(((3 / 5 + 1 / 2) / 3, (6 / 8 + 2 / 3) / 3))
    assert result["gds"] == pytest.approx(2 * (3 / 16 + 1 / 4) / (8 / 16 + 3 / 4))


def test_the_segmentation_loss_of_a_coin_toss_skips_ignored_pixels():
    masks = torch.tensor([[[0, 1, 1, 255]]], dtype=torch.uint8)
    assert segmentation_loss(torch.zeros(1, 2, 1, 4), masks).item() == pytest.approx(
        math.log(2) + 1 - (2 + 1) / (1.5 + 2 + 1)
    )


def test_a_perfect_prediction_has_no_loss():
    masks = torch.tensor([[[0, 1], [2, 0]]], dtype=torch.uint8)
    assert segmentation_loss(40.0 * F.one_hot(masks.long()).permute(0, 3, 1, 2), masks).item() == pytest.approx(
        0, abs=1e-6
    )
    maps = torch.tensor([255, 0], dtype=torch.uint8).expand(1, 4, 1, 2)
    assert stitch_maps_loss(maps / 255 * 80 - 40, maps).item() == pytest.approx(0, abs=1e-5)


def test_an_unlabelled_vessel_is_not_taught_as_absent():
    logits, maps = torch.ones(1, 4, 2, 2, requires_grad=True), torch.zeros(1, 4, 2, 2, dtype=torch.uint8)
    maps[0, 2:, 0, 0] = 255
    stitch_maps_loss(logits, maps).backward()
    assert logits.grad.abs().sum((0, 2, 3)).sign().tolist() == [0, 0, 1, 1]


def specimen(*places, traced=False):
    boxes = [turned_box(np.array(place), np.array([4, 20]), 0) for place in places]
    return Specimen((100, 50), tuple(Stitch(box[[0, 3]] if traced else box, traced) for box in boxes))


def test_outlines_get_average_precision():
    figures = stitch_figures([Grade(specimen((20, 20), (60, 20)), specimen((20, 20)), (0.9,))])
    assert (figures["count_accuracy"], figures["recall"], figures["precision"]) == (0, 0.5, 1)
    assert figures["mask_ap50"] == pytest.approx(51 / 101)  # COCO samples recall at 101 points.


def test_polylines_get_end_point_error_and_no_average_precision():
    figures = stitch_figures([Grade(specimen((20, 20), traced=True), specimen((23, 24), traced=True), (0.9,))])
    assert figures == {"count_accuracy": 1, "recall": 1, "precision": 1, "end_error_px": pytest.approx(5)}
