"""The one place that stops third-party libraries from contacting the outside. It runs before any of them loads."""

import os

SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def switch_off_telemetry() -> None:
    os.environ.update(SWITCHES)
