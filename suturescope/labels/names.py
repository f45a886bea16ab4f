"""When two spellings are one class."""

import re
from collections.abc import Mapping

STITCH, VESSEL, BACKGROUND = "stitch", "vessel", "background"
SYNONYMS = {"stitches": STITCH, "suture": STITCH, "sutures": STITCH, "vessels": VESSEL}


def class_key(name: str) -> str:
    key = re.sub(r"[\s_-]+", " ", name).strip().casefold()
    return SYNONYMS.get(key, key)


def renamed(name: str, class_map: Mapping[str, str]) -> str:
    """A label's name after the user's own mapping."""
    return next((new for old, new in class_map.items() if class_key(old) == class_key(name)), name)
