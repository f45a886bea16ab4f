import numpy as np
import pytest

from suturescope.labels.marks import turned_box
from suturescope.shapes import Rectangle, mask_to_outline, outline_to_coverage
from suturescope.stitches.view import View


def test_a_masks_rectangle_covers_its_pixels_whole():
    mask = np.zeros((30, 30), bool)
    mask[5:25, 10:13] = True
    rectangle = Rectangle.around(mask_to_outline(mask))
    assert (*rectangle.center, rectangle.length, rectangle.thickness) == pytest.approx((11.5, 15, 20, 3))


def test_a_thin_outline_keeps_its_thickness_to_a_quarter_pixel():
    _, coverage = outline_to_coverage(turned_box(np.array([30, 30]), np.array([40, 3]), 25), (60, 60))
    assert coverage.sum() == pytest.approx(40 * 3, abs=40 * 0.25)


@pytest.mark.parametrize("scale", [0.13, 0.5, 1, 2.7])
def test_a_view_draws_a_spot_where_it_maps_it(scale):
    photo = np.zeros((600, 800, 3), np.uint8)
    photo[200:240, 300:340] = 255
    view = View.covering(np.array([[200, 100], [450, 330], [200, 330], [450, 100]]), scale, np.array([0.6, 0.8]))
    weights = view.render(photo)[..., 0].astype(float)
    center = [(weights * (axis + 0.5)).sum() / weights.sum() for axis in np.indices(weights.shape)[::-1]]
    assert center == pytest.approx(view.from_photo(np.array([320, 220])), abs=0.15)
