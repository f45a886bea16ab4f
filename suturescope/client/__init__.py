"""A typed client for a SutureScope server, blocking or async. It needs only the light install."""

from suturescope.client.asynchronous import AsyncClient
from suturescope.client.blocking import Client
from suturescope.errors import ServerError

__all__ = ["AsyncClient", "Client", "ServerError"]
