"""From a bearer token to a caller: one of our own API tokens, or an OIDC token from a site's issuer."""

import json
import time
from functools import lru_cache
from typing import Any
from urllib.request import urlopen

import jwt
from grpc import StatusCode
from sqlalchemy import bindparam, select

from suturescope_services.administration import TOKEN_PREFIX, Administration, hash_token, row_to_site
from suturescope_services.calls import MOST_NAME_CHARACTERS, RefusedError
from suturescope_services.sites import Caller, Role, Site, SiteSettings, is_private_url
from suturescope_services.store import Store, schema

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]
KEYS_FRESH_S = 600
REFETCH_AFTER_S = 10
"""A token signed with an unknown key makes the keys be fetched again, but no more often than this."""

_BY_HASH = (
    select(schema.sites, schema.tokens.c.subject, schema.tokens.c.role)
    .join(schema.tokens)
    .where(schema.tokens.c.sha256 == bindparam("sha256"), schema.tokens.c.revoked_us.is_(None))
)


def _unknown() -> RefusedError:
    return RefusedError(StatusCode.UNAUTHENTICATED, "send a valid token as `authorization: Bearer TOKEN`")


def identify(store: Store, authorization: str) -> Caller:
    scheme, _, token = authorization.partition(" ")
    if scheme.casefold() != "bearer" or not token:
        raise _unknown()
    if not token.startswith(TOKEN_PREFIX):
        return _identify_oidc(store, token)
    with store.engine.connect() as connection:
        if (row := connection.execute(_BY_HASH, {"sha256": hash_token(token)}).first()) is None:
            raise _unknown()
    return Caller(row_to_site(row), row.subject, Role[row.role.upper()])


def _identify_oidc(store: Store, token: str) -> Caller:
    try:
        claimed = jwt.decode(token, options={"verify_signature": False})
        # Only an issuer that a site has named is ever contacted.
        sites = [site for site in Administration(store).sites() if _is_for(site.settings, claimed)]
        if len(sites) != 1:
            raise _unknown()
        site, issuer = sites[0], claimed["iss"]
        key = _signing_key(issuer, jwt.get_unverified_header(token).get("kid"))
        claims = jwt.decode(
            token,
            key,
            ALGORITHMS,
            {"require": ["exp", "sub"]},
            audience=site.settings.oidc_audience,
            issuer=issuer,
            leeway=30,
        )
    except jwt.PyJWTError:
        raise _unknown() from None
    if not (0 < len(claims["sub"]) <= 2 * MOST_NAME_CHARACTERS and claims["sub"].isprintable()):
        raise _unknown()
    return Caller(site, claims["sub"], _role(site, claims))


def _is_for(settings: SiteSettings, claims: dict[str, Any]) -> bool:
    issuer, audience = settings.oidc_issuer, settings.oidc_audience
    return bool(issuer) and issuer == claims.get("iss") and audience in _listed(claims.get("aud"))


def _role(site: Site, claims: Any) -> Role:
    """Roles carry a prefix, so that a hospital's own `admin` group is not ours."""
    name = site.settings.oidc_role_claim
    for step in [name] if name in claims else name.split("."):
        claims = claims.get(step) if isinstance(claims, dict) else None
    if not (roles := [role for role in Role if f"suturescope-{role.name.lower()}" in _listed(claims)]):
        raise RefusedError(StatusCode.PERMISSION_DENIED, "this token holds no SutureScope role")
    return max(roles)


def _listed(claim: object) -> list[Any]:
    return claim if isinstance(claim, list) else [claim]


def _signing_key(issuer: str, key_id: str | None) -> jwt.PyJWK:
    for period_s in (KEYS_FRESH_S, REFETCH_AFTER_S):
        keys = _published_keys(issuer, period_s, int(time.monotonic() // period_s)).keys
        if matching := [key for key in keys if key.key_id == key_id or (key_id is None and len(keys) == 1)]:
            return matching[0]
    raise _unknown()


@lru_cache(256)
def _published_keys(issuer: str, period_s: int, period: int) -> jwt.PyJWKSet:
    def fetch(url: str) -> Any:
        if not is_private_url(url):
            raise ValueError("keys must come over TLS")
        with urlopen(url, timeout=5) as response:
            return json.loads(response.read(1 << 20))

    try:
        return jwt.PyJWKSet.from_dict(
            fetch(fetch(f"{issuer.rstrip('/')}/.well-known/openid-configuration")["jwks_uri"])
        )
    except (OSError, ValueError, LookupError, TypeError):
        raise RefusedError(StatusCode.UNAVAILABLE, "the site's identity provider can't be reached") from None
