"""Writes the Python stubs of the contract: `python protos/generate.py [FOLDER]`."""

import subprocess
import sys
import sysconfig
from pathlib import Path

PROTOS = Path(__file__).parent


def generate(out: Path) -> None:
    plugins = [
        f"--plugin={Path(sysconfig.get_path('scripts'), f'protoc-gen-{name}')}" for name in ("mypy", "mypy_grpc")
    ]
    outputs = [f"--{kind}_out={out}" for kind in ("python", "grpc_python")]
    outputs += [f"--{kind}_out=quiet:{out}" for kind in ("mypy", "mypy_grpc")]
    files = map(str, sorted(PROTOS.rglob("*.proto")))
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTOS}", *plugins, *outputs, *files], check=True)
    for unused in out.glob("suturescope/v1/shapes_pb2_grpc.py*"):
        unused.unlink()


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if sys.argv[1:] else PROTOS.parent)
