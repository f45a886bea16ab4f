"""The Ray Serve applications: one for each service, with its own scaling, and one for the gateway."""

from typing import Any

from ray import serve
from ray.serve.deployment import Application

from suturescope_services.detection import Detection
from suturescope_services.gateway.server import Gateway
from suturescope_services.ingestion.service import Ingestion
from suturescope_services.scoring import Scoring
from suturescope_services.segmentation import Segmentation
from suturescope_services.settings import Scale, Settings

SERVICES = (Ingestion, Segmentation, Detection, Scoring)


def _common(settings: Settings) -> dict[str, Any]:
    """On a cluster, logs go where Ray keeps its own. A private Ray's folder is temporary, so they go in ours."""
    logs = None if settings.ray_address else str(settings.data_dir / "logs")
    logging = {"encoding": "JSON", "enable_access_log": False, "logs_dir": logs}
    return {"logging_config": logging, "graceful_shutdown_wait_loop_s": 0.2}


def service_applications(settings: Settings) -> dict[str, Application]:
    applications = {}
    for service in SERVICES:
        scale: Scale = getattr(settings, service.name)
        window_s = max(2.0, min(scale.upscale_delay_s, 30))
        deployment = serve.deployment(
            autoscaling_config={
                **scale.model_dump(exclude={"cpus", "gpus"}),
                "look_back_period_s": window_s,
                "metrics_interval_s": window_s / 4,
            },
            ray_actor_options={"num_cpus": scale.cpus, "num_gpus": scale.gpus},
            max_ongoing_requests=max(32, round(4 * scale.target_ongoing_requests)),
            max_queued_requests=256,
            graceful_shutdown_timeout_s=10,
            **_common(settings),
        )
        applications[service.name] = deployment(service).bind(settings)
    return applications


def gateway_application(settings: Settings) -> Application:
    deployment = serve.deployment(
        num_replicas=settings.gateways,
        max_replicas_per_node=1,
        ray_actor_options={"num_cpus": 0.1},
        graceful_shutdown_timeout_s=settings.drain_s + 5,
        **_common(settings),
    )
    application: Application = deployment(Gateway).bind(settings)
    return application
