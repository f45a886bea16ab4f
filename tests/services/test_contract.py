"""The contract as other programs see it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from servers import Program, eventually, free_port

from suturescope_services.store import schema

ROOT = Path(__file__).parents[2]


def test_the_committed_stubs_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "protos/generate.py", tmp_path], check=True)
    fresh, committed = (
        {file.name: file.read_text() for file in (root / "suturescope/v1").glob("*_pb2*")} for root in (tmp_path, ROOT)
    )
    assert fresh == committed != {}


def test_the_migrations_make_the_tables_that_the_code_expects(server):
    with server.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


@pytest.mark.infra
def test_the_protos_are_clean_under_buf_lint():
    subprocess.run(["buf", "lint", ROOT / "protos"], check=True)


@pytest.mark.infra
def test_a_node_client_scores_a_photo_from_the_proto_files_alone(site, photo, tmp_path):
    (tmp_path / "a.jpg").write_bytes(photo)
    command = ["node", Path(__file__).with_name("score.js"), ROOT / "protos", site.server.address, tmp_path / "a.jpg"]
    output = subprocess.check_output(command, env=os.environ | {"SUTURESCOPE_TOKEN": site.token("trainee")})
    assert json.loads(output)["oblique_stitch"] == 1


@pytest.mark.infra
def test_the_grpcurl_examples_in_the_docs_run(site, photo, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(photo)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.DOTALL)
    script = "".join(block for block in blocks if "grpcurl" in block).replace("127.0.0.1:50051", site.server.address)
    env = os.environ | {"SUTURESCOPE_TOKEN": site.token()}
    output = subprocess.check_output(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, env=env, text=True)
    assert "suturescope.v1.IngestionService" in output
    assert '"SERVING"' in output
    assert output.count('"oblique_stitch": 1') == 2


@pytest.mark.infra
def test_prometheus_scrapes_every_metric_that_the_docs_name(server, site, photo, frames, tmp_path):
    client = site.client()
    client.score_photo(photo)
    client.segment_frame(frames[0])
    docs = (ROOT / "docs/server.md").read_text(encoding="utf-8")
    config = re.search(r"```yaml\n(.*?)```", docs, re.DOTALL)[1].replace("8080", str(server.http_port))
    (tmp_path / "prometheus.yml").write_text(
        "global: {scrape_interval: 1s}\n" + config.replace("suturescope-data", str(server.folder / "data"))
    )
    prometheus, address = Program(), f"127.0.0.1:{free_port()}"
    prometheus.launch(["prometheus", f"--web.listen-address={address}"], tmp_path / "log", cwd=tmp_path)

    def query(text):
        return json.load(urlopen(f"http://{address}/api/v1/query?query={quote(text)}"))["data"]["result"]

    try:
        (series,) = eventually(lambda: query(f'suturescope_inputs_total{{site="{site.name}",kind="frame"}}'))
        assert series["value"][1] == "1"
        names = re.findall(r"^\| `(suturescope_\w+)`", docs, re.MULTILINE)
        assert len(names) == 8
        assert [name for name in names if not query(f"{name} or {name}_count")] == []
        assert {each["metric"]["stage"] for each in query("suturescope_stage_seconds_count")} == {
            "queue",
            "decode",
            "inference",
        }
    finally:
        prometheus.kill()
