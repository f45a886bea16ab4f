"""A model's masks as annotations that CVAT imports, to be corrected there."""

import zipfile
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import cv2
import numpy as np

from suturescope.arrays import Mask
from suturescope.segmentation.overlay import COLOURS
from suturescope.segmentation.runs import Runs


class CvatAnnotations:
    """A "CVAT for images 1.1" document, with a brush mask for each class in each picture."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes, self._root = classes, Element("annotations")
        SubElement(self._root, "version").text = "1.1"
        labels = SubElement(SubElement(SubElement(self._root, "meta"), "task"), "labels")
        for number, name in enumerate(classes[1:], 1):
            label = SubElement(labels, "label")
            for tag, text in (("name", name), ("color", "#" + bytes(COLOURS[number]).hex()), ("type", "any")):
                SubElement(label, tag).text = text
            SubElement(label, "attributes")

    def add(self, name: str, mask: Mask) -> None:
        sizes = {"id": len(self._root) - 2, "width": mask.shape[1], "height": mask.shape[0]}
        image = SubElement(self._root, "image", {key: str(value) for key, value in sizes.items()}, name=name)
        for number, label in enumerate(self._classes[1:], 1):
            left, top, width, height = cv2.boundingRect((mask == number).view(np.uint8))
            if width:
                runs = Runs.of(mask[top : top + height, left : left + width] == number)
                lengths = [0] * int(runs.values[0]) + runs.lengths.tolist()
                box = {"left": left, "top": top, "width": width, "height": height, "z_order": 0, "occluded": 0}
                attributes = {key: str(value) for key, value in box.items()}
                SubElement(image, "mask", attributes, label=label, source="auto", rle=", ".join(map(str, lengths)))

    def write(self, archive: zipfile.ZipFile) -> None:
        ElementTree.indent(self._root)
        archive.writestr("annotations.xml", ElementTree.tostring(self._root, "utf-8", xml_declaration=True))
