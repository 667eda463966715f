import asyncio
import getpass
import hmac
from datetime import timedelta

import pytest
import sqlalchemy as sa

from replan.client.tokens import LINK_LASTS, LOGIN_LASTS
from replan.plans.errors import Refused
from replan.storage.schema import logins, tokens
from tests.web.conftest import Console


async def is_in(http):
    return {200: True, 401: False}[(await http.get("/api/runs")).status_code]


def csrf_of(http):
    (cookie,) = http.cookies.values()
    return hmac.new(cookie.encode(), b"csrf", "sha256").hexdigest()


async def test_secrets_are_stored_hashed_and_revoking_a_token_ends_its_logins(engines, console):
    client, browser, other = engines.client, await console.logged_in("viewer"), await console.logged_in("operator")
    link = await client.login_link(console.url)
    stored = repr([await client.store.database.rows(sa.select(table)) for table in (tokens, logins)])
    secrets = [*console.tokens.values(), *browser.cookies.values(), link.rpartition("/")[2]]
    assert [secret for secret in secrets if secret in stored] == []
    with pytest.raises(Refused, match="already"):
        await client.add_token("viewer", "operator")

    assert await is_in(browser) and await is_in(console.viewer)
    await client.remove_token("viewer")
    assert [each["name"] for each in await client.tokens()] == ["operator", "submitter"]
    await client.add_token("viewer")
    assert (await is_in(browser), await is_in(console.viewer), await is_in(other)) == (False, False, True)
    assert (await console.http().post("/login", data={"token": console.tokens["viewer"]})).status_code == 401


async def test_a_link_lets_one_browser_in_and_links_and_logins_expire(engines, console):
    client = engines.client

    async def later(time: timedelta):
        await client.store.database.rows(logins.update().values(expires_at=logins.c.expires_at - time))

    link, stale = await client.login_link(console.url), await client.login_link(console.url)
    assert not await is_in(console.http(link.rpartition("/")[2]))
    browsers = [console.http() for _ in range(3)]
    responses = await asyncio.gather(*(browser.get(link) for browser in browsers))
    assert sorted(response.status_code for response in responses) == [303, 401, 401]
    (browser,) = [each for each in browsers if await is_in(each)]
    cookie = responses[browsers.index(browser)].headers.get_list("set-cookie")[0].lower()
    assert "httponly" in cookie and "samesite=lax" in cookie

    await later(LINK_LASTS)
    assert (await console.http().get(stale)).status_code == 401
    task = {"goal": "Small", "nodes": [{"id": "one", "run": "true"}]}
    run = (await browser.post("/api/runs", json=task, headers={"X-CSRF-Token": csrf_of(browser)})).json()["id"]
    assert (await client.events(run))[0]["setup"]["submitted_by"] == getpass.getuser()
    await later(LOGIN_LASTS)
    assert not await is_in(browser)


async def test_a_browser_writes_only_with_its_own_csrf_token_and_from_this_site(console):
    browser, other = await console.logged_in("operator"), await console.logged_in("operator")
    own, cookies = {"csrf": csrf_of(browser)}, dict(browser.cookies)
    for wrong in [
        {},
        {"data": {"csrf": "é"}},
        {"data": {"csrf": csrf_of(other)}},
        {"data": own, "headers": {"Origin": "http://elsewhere.invalid"}},
    ]:
        assert (await browser.post("/logout", **wrong)).status_code == 403
    assert await is_in(browser)
    assert (await browser.post("/logout", data=own, headers={"Origin": console.url})).status_code == 303
    browser.cookies.update(cookies)
    assert not await is_in(browser) and await is_in(other)


async def test_a_login_leads_back_to_the_page_that_was_asked_for_and_never_to_another_site(console):
    browser, token = console.http(), {"token": console.tokens["viewer"]}
    assert (await browser.get("/api/docs")).headers["location"] == "/login"
    assert (await browser.post("/login", data=token)).headers["location"] == "/api/docs"
    planted = await console.http().post("/login", data=token, headers={"Cookie": "replan-next=//elsewhere.invalid"})
    assert planted.headers["location"] == "/elsewhere.invalid"


async def test_other_host_names_are_refused_and_each_port_has_its_own_cookie(console):
    names = set()
    for host, status in {
        "localhost:1": 303,
        "[::1]:2": 303,
        "elsewhere.invalid": 400,
        "localhost.invalid": 400,
    }.items():
        response = await console.http().post("/login", data={"token": console.tokens["viewer"]}, headers={"Host": host})
        policy = response.headers["content-security-policy"]
        assert (response.status_code, "default-src 'self'" in policy, "unsafe" in policy) == (status, True, False)
        names |= {cookie.partition("=")[0] for cookie in response.headers.get_list("set-cookie")[:1]}
    assert len(names) == 2


async def test_behind_its_public_url_the_cookie_is_for_https_alone(engines):
    engines.client.store.settings.console_url = "https://console.invalid"
    async with Console.open(engines.client) as public:
        headers = {"Host": "console.invalid", "Origin": "https://console.invalid"}
        response = await public.http().post("/login", data={"token": public.tokens["viewer"]}, headers=headers)
    assert response.status_code == 303 and "Secure" in response.headers["set-cookie"]
