"""The one place that stops third-party libraries from contacting the outside. It runs before any of them loads."""

import os
from pathlib import Path

SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
}


def switch_off_telemetry() -> None:
    os.environ.update(SWITCHES)


def confine_local_ray(home: Path) -> None:
    """Keep a Ray that this process is about to import and start on this machine. `home` becomes its HOME."""
    # Without this file, Ray asks the cloud providers' metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    # Without the second setting, Ray finds its address by aiming a socket at a public DNS server, and binds them all.
    os.environ.update(HOME=str(home), RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
