"""Prometheus metrics, behind a token of their own. Every label comes from the contract or from an operator."""

import secrets
import ssl
import threading
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socket import AF_INET, AF_INET6
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from sqlalchemy import func, select

from suturescope_services.ingestion.jobs import ACTIVE
from suturescope_services.metering import Observation
from suturescope_services.settings import Settings
from suturescope_services.store import OUTAGES, Store, schema

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store, self._registry = store, CollectorRegistry()
        common: dict[str, Any] = {"namespace": "suturescope", "registry": self._registry}
        self.requests = Counter("requests", "Calls that ended.", ["service", "rpc", "status"], **common)
        self.request_seconds = Histogram(
            "request_seconds", "Time to answer a call.", ["service", "rpc"], buckets=SECONDS, **common
        )
        self.queue_depth = Gauge(
            "queue_depth", "Calls and frames sent to a service and not yet answered.", ["service"], **common
        )
        self._jobs = Gauge("jobs", "Video jobs in the whole system, the same on every gateway.", ["state"], **common)
        self._reported: dict[str, Counter | Histogram] = {
            "stage_seconds": Histogram(
                "stage_seconds", "Time in one stage.", ["service", "model", "stage"], buckets=SECONDS, **common
            ),
            "frames": Counter("frames", "Frames segmented.", ["model", "source"], **common),
            "batch_size": Histogram("batch_size", "Live frames in one batch.", buckets=(1, 2, 4, 8, 16), **common),
            "inputs": Counter("inputs", "Photos, frames and videos.", ["site", "kind", "outcome"], **common),
        }

    def record(self, observations: Iterable[Observation]) -> None:
        for name, labels, value in observations:
            metric = self._reported[name].labels(*labels) if labels else self._reported[name]
            if isinstance(metric, Counter):
                metric.inc(value)
            else:
                metric.observe(value)

    def page(self) -> bytes:
        with suppress(*OUTAGES), self._store.engine.connect() as connection:
            for state in ACTIVE:
                self._jobs.labels(state).set(
                    connection.scalar(select(func.count()).where(schema.jobs.c.state == state)) or 0
                )
        return generate_latest(self._registry)


def serve_metrics(metrics: Metrics, settings: Settings) -> ThreadingTCPServer:
    assert settings.metrics_token
    expected = f"Bearer {settings.metrics_token.get_secret_value()}".encode()

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            if not secrets.compare_digest(self.headers.get("Authorization", "").encode(), expected):
                self.send_error(HTTPStatus.UNAUTHORIZED)
            elif self.path != "/metrics":
                self.send_error(HTTPStatus.NOT_FOUND)
            else:
                self.send_response(HTTPStatus.OK)
                self.send_header("Content-Type", CONTENT_TYPE_LATEST)
                self.end_headers()
                self.wfile.write(metrics.page())

        def log_message(self, *_: object) -> None:
            """Scrapes are not worth a line each."""

    class Server(ThreadingTCPServer):  # HTTPServer would look its own address up in the DNS.
        address_family = AF_INET6 if ":" in settings.http_host else AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, *_: object) -> None:
            """A scraper that hangs up is not the server's fault."""

    server = Server((settings.http_host, settings.http_port), Handler)
    if settings.tls_cert:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(settings.tls_cert, settings.tls_key)
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
