"""The one door to the services: a `grpc.aio` server inside Ray that keeps no state."""
