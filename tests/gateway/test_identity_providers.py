"""Tokens in the shapes that identity providers document, signed here with a key of our own."""

import time

import pytest

from sureloop_gateway.auth import Authenticator
from sureloop_platform.http.problems import Problem
from sureloop_platform.settings import Settings
from sureloop_platform.users.ids import subject_of, tenant_of
from tests.gateway.identity_provider import Key, Provider

COGNITO = "https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_Ab1"
ENTRA_V1, ENTRA_V2 = "https://sts.windows.net/t-1/", "https://login.microsoftonline.com/t-1/v2.0"
ENTRA = ("api://app-1,app-1", f"{ENTRA_V1},{ENTRA_V2}", "scp,roles")
ZITADEL_ROLES = "urn:zitadel:iam:org:project:roles"

# The audiences, issuers and scope claims that are set; the token's claims; the scopes that it gives.
SHAPES = {
    "cognito": (
        ("web1,ios1", COGNITO, "scope,cognito:groups"),
        {"iss": COGNITO, "client_id": "ios1", "scope": "openid shop/read", "cognito:groups": ["staff"]},
        ("openid", "shop/read", "staff"),
    ),
    "cognito's id token": (
        ("web1", COGNITO, "custom:roles,custom:teams"),
        {"iss": COGNITO, "aud": "web1", "custom:roles": '["Not admin"]', "custom:teams": "a,b"},
        ("Not admin", "a", "b"),
    ),
    "clerk": (
        ("https://shop.example", "https://clerk.shop.example", "o.rol"),
        {"iss": "https://clerk.shop.example", "azp": "https://shop.example", "o": {"rol": "admin"}},
        ("admin",),
    ),
    "entra v1": (ENTRA, {"iss": ENTRA_V1, "aud": "api://app-1", "scp": "a b"}, ("a", "b")),
    "entra v2": (ENTRA, {"iss": ENTRA_V2, "aud": "app-1", "azp": "spa", "roles": ["HR"]}, ("HR",)),
    "auth0": (
        ("https://api.example", "https://t.auth0.com/", "permissions,https://shop.example/app.roles"),
        {
            "iss": "https://t.auth0.com/",
            "aud": ["https://api.example", "https://t.auth0.com/userinfo"],
            "permissions": ["orders:read"],
            "https://shop.example/app": {"roles": ["staff"]},
        },
        ("orders:read", "staff"),
    ),
    "keycloak": (
        ("shop.api", "https://sso.example/realms/r", "realm_access.roles,resource_access.shop.api.roles"),
        {
            "iss": "https://sso.example/realms/r",
            "aud": ["shop.api", "account"],
            "realm_access": {"roles": ["staff"]},
            "resource_access": {"shop.api": {"roles": ["hr"]}, "other": {"roles": ["admin"]}},
        },
        ("staff", "hr"),
    ),
    "okta": (
        ("api://default", "https://o.okta.com/oauth2/default", None),
        {"iss": "https://o.okta.com/oauth2/default", "aud": "api://default", "scp": ["a"], "groups": ["g"]},
        ("a",),
    ),
    "zitadel": (
        ("123", "https://z.example", ZITADEL_ROLES),
        {"iss": "https://z.example", "aud": ["123"], ZITADEL_ROLES: {"hr": {"456": "shop.example"}}},
        ("hr",),
    ),
    "an empty audience, and roles as objects": (
        ("app", "us", "roles.key"),
        {"iss": "us", "aud": [], "client_id": "app", "roles": [{"key": "Not admin", "name": "admin"}]},
        ("Not admin",),
    ),
}


@pytest.fixture(scope="module")
def key():
    return Key("RS256")


@pytest.fixture(scope="module")
def provider(key):
    with Provider(key) as provider:
        yield provider


@pytest.fixture
def user_of(key, provider, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    async def user_of(set_up, claims, **more):
        named = zip(("jwt_audience", "jwt_issuer", "jwt_scopes_claim"), set_up, strict=True)
        settings = Settings(jwks_url=provider.url, **{name: value for name, value in named if value}, **more)
        assert settings.unsafe() == []
        return await Authenticator(settings).user(key.sign(**{"aud": None} | claims))

    return user_of


@pytest.mark.parametrize(("set_up", "claims", "scopes"), SHAPES.values(), ids=SHAPES)
async def test_a_providers_token_is_read_and_another_apps_or_tenants_is_refused(
    user_of, set_up, claims, scopes
):
    assert (await user_of(set_up, claims)).scopes == scopes
    audience = next(name for name in ("aud", "client_id", "azp") if claims.get(name))
    for changes, setting in (
        ({audience: "another-app"}, "AUDIENCE"),
        ({"aud": None, "client_id": None, "azp": None}, "AUDIENCE"),
        ({"iss": claims["iss"][:-1]}, "ISSUER"),
        ({"iss": None}, "ISSUER"),
    ):
        with pytest.raises(Problem, match=f"SURELOOP_JWT_{setting}"):
            await user_of(set_up, claims | changes)


@pytest.mark.parametrize("aud", ["another-api", ["another-api"], 7, {"app": 1}, [["app"]]], ids=str)
async def test_our_clients_token_for_another_api_is_refused(user_of, aud):
    with pytest.raises(Problem, match="SURELOOP_JWT_AUDIENCE"):
        await user_of(("app", "us", None), {"iss": "us", "aud": aud, "client_id": "app", "azp": "app"})


async def test_an_issuers_clock_may_be_a_minute_ahead_but_an_expired_token_gains_nothing(user_of):
    set_up, claims, now = ("app", "us", None), {"iss": "us", "aud": "app"}, int(time.time())
    assert (await user_of(set_up, claims | {"nbf": now + 50, "iat": now + 50})).id == "ann"
    for changes, why in (({"nbf": now + 600}, "not yet valid"), ({"exp": now - 1}, "has expired")):
        with pytest.raises(Problem, match=why):
            await user_of(set_up, claims | changes)


ZITADEL_OWNER = "urn:zitadel:iam:user:resourceowner:id"
# The tenant's claim as it is set; the token's claims; the tenant that they name, if they name one.
TENANTS = {
    "auth0": ("org_id", {"org_id": "org_9yb"}, "org_9yb"),
    "auth0's own claim": ("https://shop.example/org", {"https://shop.example/org": 7}, "7"),
    "clerk": ("o.id", {"o": {"id": "org_2x", "rol": "admin"}}, "org_2x"),
    "clerk, with no active organisation": ("o.id", {}, None),
    "clerk's whole object": ("o", {"o": {"id": "org_2x"}}, None),
    "cognito": ("custom:tenant", {"custom:tenant": "a:b/c d"}, "a:b/c d"),
    "entra": ("tid", {"tid": "t-1"}, "t-1"),
    "keycloak's list": ("organization", {"organization": ["acme"]}, "acme"),
    "keycloak's map": ("organization", {"organization": {"acme": {"id": "42"}}}, "acme"),
    "keycloak's list of two": ("organization", {"organization": ["acme", "beta"]}, None),
    "keycloak's map of two": ("organization", {"organization": {"acme": {}, "beta": {}}}, None),
    "zitadel": (ZITADEL_OWNER, {ZITADEL_OWNER: "163"}, "163"),
    **{
        repr(odd)[:20]: ("org", {"org": odd}, None)
        for odd in ("", [], True, 1.5, "a\0", "sureloop:operators")
    },
}


@pytest.mark.parametrize(("path", "claims", "tenant"), TENANTS.values(), ids=TENANTS)
async def test_a_token_must_name_one_tenant(user_of, path, claims, tenant):
    reading = user_of(("app", "us", None), {"iss": "us", "aud": "app"} | claims, jwt_tenant_claim=path)
    if tenant is None:
        with pytest.raises(Problem, match="must name one tenant"):
            await reading
    else:
        user = await reading
        assert (user.tenant, tenant_of(user.id), subject_of(user.id)) == (tenant, tenant, "ann")
