"""Names for the arrays that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Picture: TypeAlias = Array
"""RGB `uint8`, height x width x 3."""

Mask: TypeAlias = Array
"""Height x width: `bool` for one object, or `uint8` class ids."""

Points: TypeAlias = Array
"""N x 2 floats, (x, y). The top-left pixel covers (0, 0) to (1, 1), as in COCO and CVAT."""

Size: TypeAlias = tuple[int, int]
"""(width, height) in pixels."""


def size_of(picture: Array) -> Size:
    return picture.shape[1], picture.shape[0]
