"""Trains on one real data set with the default settings, and evaluates on cases that training never saw.

SUTURESCOPE_DATA=FOLDER python benchmarks/training_accuracy.py endoscapes|needle-passing|pig-skin MODEL
"""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from measuring import SUTURESCOPE, real_data

from suturescope.labels.reading import read_dataset
from suturescope.labels.survey import survey

RUNS = {"endoscapes": ("train", "val", 10), "needle-passing": ("train", "test", 20), "pig-skin": ("", "", 10)}


def with_test_split(source: Path, folder: Path) -> Path:
    """A copy of a CVAT export with about a third of its patients, chosen by their names' hashes, marked for testing."""
    shutil.copytree(source / "images", folder / "images", copy_function=shutil.copyfile)
    patients = {item.entry.name: item.patient for item in survey(read_dataset(source)).dataset.items}
    export = ElementTree.parse(source / "annotations.xml")
    for image in export.findall("image"):
        if not (patient := patients.get(image.attrib["name"])):
            export.getroot().remove(image)
        elif hashlib.sha1(patient.encode()).digest()[0] % 3 == 0:
            image.set("subset", "test")
    export.write(folder / "annotations.xml")
    return folder


def main(data: Path, name: str, model: str) -> None:
    training, testing, minutes = RUNS[name]
    with TemporaryDirectory() as scratch:
        root = data / name if testing else with_test_split(data / name, Path(scratch, name))
        subprocess.run([*SUTURESCOPE, "train", root / training, "--out", model, "--minutes", str(minutes)], check=True)
        subprocess.run([*SUTURESCOPE, "evaluate", model, root / testing, "--out", scratch], check=True)


if __name__ == "__main__":
    if folder := real_data():
        main(folder, *sys.argv[1:])
