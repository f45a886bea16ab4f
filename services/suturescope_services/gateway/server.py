"""The gateway as a Ray Serve deployment that opens its own ports."""

import asyncio
from itertools import groupby

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from suturescope.wire import MOST_MESSAGE_BYTES
from suturescope_services.gateway.dispatch import Dispatcher
from suturescope_services.gateway.metrics import Metrics, serve_metrics
from suturescope_services.gateway.routes import CONTRACTS, ROUTES
from suturescope_services.metering import Observation
from suturescope_services.routing import handle_of
from suturescope_services.settings import Settings
from suturescope_services.store import open_store

OPTIONS = [
    ("grpc.max_receive_message_length", MOST_MESSAGE_BYTES),
    ("grpc.max_concurrent_streams", 256),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.so_reuseport", 0),  # Or a second server on this port would quietly take half of the calls.
]


class Gateway:
    async def __init__(self, settings: Settings) -> None:  # type: ignore[misc]  # Ray Serve awaits it, on the replica's loop.
        store = open_store(settings)
        self._drain_s, self._metrics = settings.drain_s, Metrics(store)
        self._server, self._health = grpc.aio.server(options=OPTIONS), health.aio.HealthServicer()
        dispatcher, names = Dispatcher(store, self._metrics), []
        for name, routes in groupby(ROUTES, lambda route: route.rpc.containing_service.full_name):
            handlers = {route.rpc.name: dispatcher.handler(route) for route in routes}
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
            await self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
            names.append(name)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server)
        for service in CONTRACTS:
            self._metrics.queue_depth.labels(service)
            await asyncio.to_thread(handle_of, service)
        address = f"[{settings.host}]:{settings.port}" if ":" in settings.host else f"{settings.host}:{settings.port}"
        if settings.tls_cert and settings.tls_key:
            identity = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
            clients = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
            self._server.add_secure_port(
                address, grpc.ssl_server_credentials([identity], clients, require_client_auth=bool(clients))
            )
        else:
            self._server.add_insecure_port(address)
        serve_metrics(self._metrics, settings)
        await self._server.start()

    async def observe(self, observations: list[Observation]) -> None:
        self._metrics.record(observations)

    async def __del__(self) -> None:
        """Ray Serve awaits this before it stops a replica: take no new calls, and let those under way finish."""
        await self._health.enter_graceful_shutdown()
        await self._server.stop(self._drain_s)
