import csv
import json
import os
import re
import shutil
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "ali/cases/annotations.json"


def test_one_photo_prints_its_findings_and_writes_a_self_contained_report(cli, photo_file, tmp_path):
    run = cli("score", photo_file)
    assert run.returncode == 0
    assert re.search(r"Oblique stitch, stitch \d: \d+\.\d+° from square", run.stdout)
    (report,) = (tmp_path / "suturescope-reports").iterdir()
    assert report.name in run.stderr
    page = report.read_text(encoding="utf-8")
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)"', page))
    assert page.count('role="img"') == 6


def test_json_holds_every_promised_field(cli, photo_file):
    result = json.loads(
        cli("score", photo_file, "--json", "--expected-stitches", 8, "--thresholds", "published-cleaned").stdout
    )
    assert result["errors"] == {
        "line_disruption": 0,
        "oblique_stitch": 1,
        "wide_bite": 0,
        "partial_thickness": 0,
        "unequal_spacing": 0,
    }
    assert (result["status"], result["reason"], result["total"], result["thresholds"]) == (
        "scored",
        None,
        1,
        "published-cleaned",
    )
    assert result["total_range"][0] == 1
    assert result["model"].startswith("phantom-stitches@")
    assert [stitch["errors"] for stitch in result["stitches"] if stitch["angle"] > 38.11] == [["oblique_stitch"]]


def test_a_bad_file_gets_one_line_and_the_batch_goes_on(cli, photo_file, tmp_path):
    for folder in ("batch/a", "batch/b"):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(photo_file, tmp_path / folder / "same.png")
    (tmp_path / "batch/cut.png").write_bytes(photo_file.read_bytes()[:5000])
    run = cli("score", "batch", "missing.jpg", "--json", "--out", "out")
    assert run.returncode == 1
    assert [json.loads(line)["status"] for line in run.stdout.splitlines()] == ["error", "scored", "scored", "error"]
    assert len(run.stderr.splitlines()) == 3
    assert len(list((tmp_path / "out").glob("same*.html"))) == 2
    cli("score", "batch", "--out", "out")
    assert sorted(file.name for file in (tmp_path / "out").glob("*.csv")) == ["scores-2.csv", "scores.csv"]


def test_names_stay_text_in_pages_sheets_and_the_terminal(cli, photo_file, tmp_path):
    names = ["<b>x.png", "=1+1.png", "[red]\x1b[2J.png"]
    for name in names:
        shutil.copy(photo_file, tmp_path / name)
    run = cli("score", *names, "--out", "out")
    assert "[red]?[2J.png" in run.stdout
    pages = "".join(file.read_text(encoding="utf-8") for file in (tmp_path / "out").glob("*.html"))
    assert "&lt;b&gt;x.png" in pages
    assert "<b>x" not in pages
    with (tmp_path / "out/scores.csv").open(encoding="utf-8-sig") as file:
        assert [(row["source"], row["oblique_stitch"]) for row in csv.DictReader(file)][:2] == [
            ("<b>x.png", "1"),
            ("'=1+1.png", "1"),
        ]


def test_labels_are_scored_without_pictures(cli):
    run = cli("score", "--labels", CASES, "--json")
    results = {result["source"]: result for result in map(json.loads, run.stdout.splitlines())}
    assert (run.returncode, len(results), results["all-five.jpg"]["total"]) == (1, 28, 5)
    assert (results["two-stitches.jpg"]["status"], results["two-stitches.jpg"]["total"]) == ("not_scorable", None)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["photo.png", "--thresholds", "lenient"],
        ["photo.png", "--model", "nowhere"],
        ["photo.png", "--model", "phantom-video"],
        ["photo.png", "--expected-stitches", "0"],
        ["photo.png", "--out", "photo.png"],
        ["--labels", "photo.png"],
    ],
)
def test_a_wrong_call_gets_one_line_and_status_2(cli, photo_file, arguments):
    run = cli("score", *arguments)
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)


def test_the_demo_runs_photos_and_video_without_importing_torch(cli, tmp_path):
    run = cli("demo", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "CUDA_VISIBLE_DEVICES": ""})
    assert run.returncode == 0
    assert {"onnxruntime", "torch", "ray"} & {line.split("|")[-1].strip() for line in run.stderr.splitlines()} == {
        "onnxruntime"
    }
    assert re.search(r"five-errors.jpg +8 +1 +1 +1 +1 +[12] ", run.stdout)
    assert re.search(r"episodes +3", run.stdout)
    assert len(list((tmp_path / "suturescope-demo").rglob("*.html"))) == 5
