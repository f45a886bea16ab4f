"""Whether a picture is like those that a model was trained on."""

import numpy as np

from suturescope.arrays import Array
from suturescope.models.card import Appearance


class Familiarity:
    """Lighting, zoom and anatomy move a picture along the directions that training saw. Only the rest counts."""

    def __init__(self, appearance: Appearance | None) -> None:
        self._appearance = appearance
        self._directions = np.array(appearance.directions if appearance else ())

    def strangeness(self, look: Array) -> float:
        if self._appearance is None:
            return 0.0
        standard = (look - self._appearance.mean) / self._appearance.spread
        return float(np.sqrt(np.mean((standard - self._directions @ standard @ self._directions) ** 2)))

    def knows(self, look: Array) -> bool:
        return self._appearance is None or self.strangeness(look) <= self._appearance.limit
