"""Sign-in, roles, and the guards around them."""

import re
import time

import pytest
from pydantic import ValidationError
from sqlalchemy import text

from benchmarks.million import fill
from node.settings.web import Web
from node.web.accounts import users
from node.web.accounts.names import AccountError
from node.web.accounts.roles import Role
from node.web.accounts.throttle import PER_ADDRESS, PER_NAME, Throttle
from node.web.accounts.tokens import revoke_token
from tests.support.console import PASSWORD, add_accounts, form_token, sign_in, submit

OPEN_TO_ALL = {"/signin", "/welcome", "/health", "/metrics"}
OPERATING = r"retry|/studies/1/(correct|withdraw|reinstate)|removed|resend|/eras"


def events(site, like):
    with site.database.read() as connection:
        query = text("SELECT actor, action, detail FROM v_events WHERE action LIKE :like ORDER BY event_id")
        return connection.execute(query, {"like": like}).all()


def routes():
    from node.web import api, api_corrections, api_reading, monitoring, stow
    from node.web.pages import (
        accounts,
        audit,
        corrections,
        overview,
        reading,
        reference,
        signin,
        studies,
        upload,
    )

    pages = (accounts, audit, corrections, overview, reading, reference, signin, studies, upload)
    for module in (api, api_corrections, api_reading, monitoring, stow, *pages):
        for route in module.router.routes:
            yield min(route.methods), re.sub(r"{\w+}", "1", route.path.replace("{action}", "retry"))


def test_nothing_but_health_and_metrics_answers_without_a_sign_in(bare):
    site, client = bare()
    fill(site.database, 4)
    stranger = client()
    csrf = form_token(stranger)
    for method, path in (route for route in routes() if route[1] not in OPEN_TO_ALL):
        response = stranger.request(method, path, data={"csrf": csrf} if method == "POST" else None)
        is_for_programs = path.startswith(("/api/", "/dicom-web/"))
        assert response.status_code == (401 if is_for_programs else 303), path
        assert is_for_programs or response.headers["location"].startswith("/signin")


def test_every_form_needs_its_token_and_the_api_changes_nothing_by_cookie(bare, database_url):
    site, client = bare(database=database_url)
    add_accounts(site.database)
    admin = sign_in(client(), "administrator")
    before = events(site, "%")
    for method, path in (route for route in routes() if route[0] != "GET"):
        for fields in ({}, {"csrf": form_token(client())}):
            files = {"files": ("a.dcm", b"a")} if path == "/upload" else None
            status = admin.request(method, path, data=fields, files=files).status_code
            assert status == (401 if path.startswith(("/api/", "/dicom-web/")) else 403), path
    assert events(site, "%") == before
    assert (
        admin.post(
            "/signout", data={"csrf": form_token(admin)}, headers={"Origin": "http://localhost:9"}
        ).status_code
        == 403
    )


@pytest.mark.parametrize(
    ("role", "refused"),
    [
        (
            "reader",
            rf"{OPERATING}|/audit|/accounts|/upload|/dicom-web|rerun|/api/(images$|events|reconc|verif)",
        ),
        ("auditor", rf"{OPERATING}|/accounts|/upload|/dicom-web|decisions|labels"),
        ("sender", r"^/(?!dicom-web)"),
    ],
)
def test_each_role_is_refused_exactly_what_it_may_not_do(bare, role, refused):
    site, client = bare()
    program = client()
    program.headers["Authorization"] = f"Bearer {add_accounts(site.database)[role]}"
    person = None if role == "sender" else sign_in(client(), role)
    for method, path in (route for route in routes() if route[1] not in {*OPEN_TO_ALL, "/signout"}):
        if path.startswith(("/api/", "/dicom-web/")):
            response = program.request(method, path)
        elif person:
            response = submit(person, path) if method == "POST" else person.get(path)
        else:
            continue
        assert (response.status_code == 403) == bool(re.search(refused, path)), path
        assert response.status_code < 500, path


def test_the_first_link_works_once_and_makes_an_administrator(bare, database_url):
    site, client = bare(database=database_url)
    superseded, link = (users.first_link(site.settings, site.database) for _ in range(2))
    first, key = client(), link.partition("key=")[2]
    assert "no administrator yet" in first.get("/signin").text
    assert "already used" in first.get(superseded).text and "first administrator" in first.get(link).text
    for name, password, again, fault in [
        ("Anna", "short", "short", "12 to 256"),
        ("Anna", PASSWORD, "other", "differ"),
        ("An na\0", PASSWORD, PASSWORD, "no space"),
    ]:
        assert fault in submit(first, "/welcome", key=key, name=name, password=password, again=again).text
    assert (
        submit(first, "/welcome", key=key, name="Anna", password=PASSWORD, again=PASSWORD).status_code == 303
    )
    assert first.get("/accounts").status_code == 200
    assert (
        "already used"
        in submit(client(), "/welcome", key=key, name="eve", password=PASSWORD, again=PASSWORD).text
    )
    assert users.first_link(site.settings, site.database) is None
    sign_in(client(), " ANNA ")
    with pytest.raises(AccountError, match="last administrator"):
        users.remove_user(site.database, "test", "anna")


def test_an_administrator_invites_and_removes_a_user(bare):
    site, client = bare()
    users.add_user(site.database, "test", "anna", Role.ADMINISTRATOR, PASSWORD)
    admin, invited = sign_in(client(), "anna"), client()
    shown_at = submit(admin, "/accounts/users", name="Bea", role="reader").headers["location"]
    key = re.search(r"welcome\?key=(\w+)", admin.get(shown_at).text)[1]
    submit(invited, "/welcome", key=key, name="anna", password=PASSWORD, again=PASSWORD)
    assert "Signed in as reader" in invited.get("/").text
    submit(admin, "/accounts/users/role", name="bea", role="auditor")
    for name, role, fault in [("BEA", "auditor", "already a user"), ("cleo", "sender", "is for tokens")]:
        admin.post("/accounts/users", data={"csrf": form_token(admin), "name": name, "role": role})
        assert fault in admin.get("/accounts").text
    assert invited.get("/audit").status_code == 200
    submit(admin, "/accounts/users/remove", name="bea")
    assert invited.get("/").status_code == 303


def test_the_demos_link_signs_in_once(bare):
    site, client = bare()
    link, guest = users.demo_link(site.settings, site.database, 7), client()
    assert guest.get(link).headers["location"] == "/studies/7" and guest.get("/").status_code == 200
    assert "already used" in client().get(link).text
    assert submit(client(), "/signin", name="demo", password="").status_code == 401


def test_a_session_ends_on_the_server(bare):
    site, client = bare()
    token = add_accounts(site.database)["reader"]
    endings = [
        lambda reader: submit(reader, "/signout"),
        lambda reader: submit(reader, "/password", current=PASSWORD, password=PASSWORD, again=PASSWORD),
        lambda _: users.reset_user(site.database, "test", "reader"),
    ]
    for end in endings:
        reader, copy = sign_in(client(), "reader"), client()
        copy.cookies.update(reader.cookies)
        assert copy.get("/").status_code == 200
        end(reader)
        assert copy.get("/").status_code == 303
    auditor = sign_in(client(), "auditor")
    users.change_role(site.database, "test", "auditor", Role.READER)
    assert auditor.get("/audit").status_code == 403
    users.remove_user(site.database, "test", "auditor")
    assert auditor.get("/").status_code == 303
    revoke_token(site.database, "test", "reader")
    assert client().get("/api/status", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    stored = b"".join(file.read_bytes() for file in site.settings.data_dir.glob("*.sqlite3*"))
    assert token.encode() not in stored and PASSWORD.encode() not in stored


def test_a_pages_own_refresh_does_not_keep_a_session_alive(bare, monkeypatch):
    site, client = bare()
    users.add_user(site.database, "test", "reader", Role.READER, PASSWORD)
    reader, start = sign_in(client(), "reader"), time.time()
    for minutes, headers, status in [(20, {}, 200), (40, {"X-Background": "1"}, 200), (51, {}, 303)]:
        monkeypatch.setattr(time, "time", lambda now=start + 60 * minutes: now)
        assert reader.get("/", headers=headers).status_code == status


def test_attempts_are_limited_and_audited(bare):
    site, client = bare()
    users.add_user(site.database, "test", "reader", Role.READER, PASSWORD)
    forgetful = client("127.0.0.2")
    assert [submit(forgetful, "/signin", name="reader", password="no").status_code for _ in range(5)] == [
        401
    ] * 5
    assert submit(forgetful, "/signin", name="Reader", password=PASSWORD).status_code == 429
    assert submit(forgetful, "/signin", name="my-password", password="x").status_code == 401
    signed_in = submit(client(), "/signin", name="reader", password=PASSWORD, next="//example.org")
    assert signed_in.headers["location"] == "/"
    assert [event.actor for event in events(site, "user.refused")] == ["user:reader"] * 5 + ["unknown"]
    assert len(events(site, "user.signed_in")) == 1 and "my-password" not in str(events(site, "%"))


def test_many_names_or_many_machines_gain_nothing():
    throttle = Throttle()
    assert sum(throttle.admit(f"name{number}", "one") for number in range(100)) == PER_ADDRESS
    assert sum(throttle.admit("anna", f"machine{number}") for number in range(100)) == PER_NAME


def test_foreign_hosts_and_large_forms_are_refused(bare):
    stranger = bare()[1]()
    for host, status in {
        "localhost:1": 200,
        "[::1]:8080": 200,
        "example.org": 400,
        "127.0.0.1.example.org": 400,
    }.items():
        assert stranger.get("/signin", headers={"Host": host}).status_code == status
    assert stranger.get("/health", headers={"Host": "192.0.2.1"}).json() == {"status": "ok", "faults": []}
    assert stranger.post("/signin", data={"name": "x" * 100_000}).status_code == 413
    headers = stranger.get("/signin").headers
    assert (
        headers["cache-control"] == "no-store" and "default-src 'self'" in headers["content-security-policy"]
    )


def test_only_the_declared_proxy_is_let_in_and_believed(bare):
    site, client = bare(web={"host": "0.0.0.0", "proxy": "192.0.2.0/28", "url": "https://cad.example.org"})
    users.add_user(site.database, "test", "reader", Role.READER, PASSWORD)
    assert client("192.0.2.99").get("/signin").status_code == 403
    for peer in ("192.0.2.1", "127.0.0.1"):
        person = client(peer)
        person.headers["X-Forwarded-For"] = "203.0.113.5, 198.51.100.7"
        cookie = submit(person, "/signin", name="reader", password=PASSWORD).headers["set-cookie"]
        assert all(flag in cookie for flag in ("secure", "httponly", "samesite=lax"))
    assert [event.detail for event in events(site, "user.signed_in")] == [
        '{"address": "198.51.100.7"}',
        '{"address": "127.0.0.1"}',
    ]


@pytest.mark.parametrize(
    ("section", "fault"),
    [
        ({"host": "0.0.0.0"}, "certificate and key"),
        ({"host": "0.0.0.0", "proxy": "192.0.2.1"}, "give url"),
        ({"host": "0.0.0.0", "proxy": "192.0.2.1", "url": "http://cad.example.org"}, "https"),
        ({"url": "https://example.org/cad"}, "nothing after"),
        ({"certificate": __file__}, "go together"),
    ],
)
def test_the_settings_demand_tls_off_loopback(section, fault):
    with pytest.raises(ValidationError, match=fault):
        Web(**section)
