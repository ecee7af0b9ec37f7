"""A link or a token is made once and is not lost, and nobody keeps a way in that they should not have."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from node.web.accounts import users
from node.web.accounts.names import AccountError
from node.web.accounts.roles import Role
from node.web.accounts.throttle import PER_NAME_AND_ADDRESS
from node.web.accounts.tokens import add_token, bearer_of
from tests.support.browser import sign_in_at
from tests.support.clock import set_clock
from tests.support.console import PASSWORD, sign_in, submit

# What a double click does where no script stops it: the first answer is thrown away.
SEND_UNSEEN = """async button => {
    await fetch(button.form.action, {method: "POST", body: new URLSearchParams(new FormData(button.form, button)),
                                     credentials: "same-origin", redirect: "manual"});
}"""


def click_twice(button):
    button.evaluate(SEND_UNSEEN)
    button.click()


def times(console, action, name):
    query = "SELECT 1 FROM v_events WHERE action = :action AND detail LIKE :name"
    return len(console.node.rows(query, action=action, name=f'%"{name}"%'))


@pytest.mark.slow
def test_neither_a_reload_nor_a_double_click_loses_a_link_or_a_token(each_console, signed_in):
    database, page = each_console.node.database, signed_in("administrator", "/accounts")
    secret = page.locator("#secret")
    page.get_by_label("New user's name").fill("dora")
    click_twice(page.get_by_role("button", name="Add user"))
    first_link = secret.input_value()
    click_twice(page.get_by_role("row", name="dora").get_by_role("button", name="New link"))
    expect(secret).not_to_have_value(first_link)
    link = secret.input_value()
    page.reload()
    assert secret.input_value() == link and times(each_console, "user.reset", "dora") == 1
    page.get_by_label("New token's name").fill("TWICE")
    page.get_by_role("button", name="Make token").dblclick()
    expect(secret).to_have_value(re.compile("^mammonode_"))
    assert bearer_of(database, secret.input_value()).name == "TWICE"
    expect(page.get_by_role("row", name="TWICE")).to_contain_text("user:administrator")

    shown_at = page.url
    page.context.clear_cookies()
    page.goto(link)
    cookies = page.context.cookies()
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    page.get_by_role("button", name="Save and sign in").evaluate(SEND_UNSEEN)
    page.context.add_cookies(cookies)  # the first answer's went with it
    page.get_by_role("button", name="Save and sign in").click()
    expect(page.get_by_text("Signed in as reader")).to_be_attached()

    page.context.clear_cookies()
    page.goto("/signin")
    sign_in_at(page, "administrator")
    page.wait_for_url(re.compile(r"\d/$"))
    page.goto(shown_at)
    expect(page.get_by_text("no longer shown")).to_be_visible()  # to another session


@pytest.mark.slow
def test_removing_an_administrator_names_their_tokens_and_ends_those_that_show_patients(console, signed_in):
    database = console.node.database
    users.add_user(database, "test", "erik", Role.ADMINISTRATOR, PASSWORD)
    made = {role: add_token(database, "user:erik", f"his-{role}", role) for role in Role}
    page = signed_in("administrator", "/accounts")
    page.get_by_role("row", name="erik").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("status")).to_contain_text("revoked: his-administrator, his-auditor, his-reader.")
    expect(page.get_by_role("status")).to_contain_text("still work: his-monitor, his-sender.")
    assert {role for role in Role if bearer_of(database, made[role])} == {Role.SENDER, Role.MONITOR}
    assert bearer_of(database, console.tokens["administrator"])


def test_so_does_giving_them_another_role(bare):
    site, _ = bare()
    for name in ("anna", "erik"):
        users.add_user(site.database, "test", name, Role.ADMINISTRATOR, PASSWORD)
    token = add_token(site.database, "user:erik", "script", Role.ADMINISTRATOR)
    users.change_role(site.database, "test", "erik", Role.ADMINISTRATOR)
    assert bearer_of(site.database, token)
    assert "revoked: script" in users.change_role(site.database, "test", "Erik", Role.READER)
    assert not bearer_of(site.database, token)


def test_a_reset_lifts_a_lock(bare):
    site, client = bare()
    users.add_user(site.database, "test", "bea", Role.READER, PASSWORD)
    for _ in range(PER_NAME_AND_ADDRESS):
        submit(client(), "/signin", name="bea", password="forgotten")
    assert submit(client(), "/signin", name="bea", password=PASSWORD).status_code == 429
    key = users.reset_user(site.database, "a shell", "bea")
    submit(client(), "/welcome", key=key, password=PASSWORD, again=PASSWORD)
    sign_in(client(), "bea")
    again = submit(
        client(), "/welcome", key=key, name="bea", password="another one now", again="another one now"
    )
    assert "already used" in again.text


def test_a_link_from_a_clock_that_was_ahead_does_not_last_until_then(bare, monkeypatch):
    site, _ = bare()
    set_clock(monkeypatch, year := timedelta(days=365))
    misdated = users.add_user(site.database, "test", "bea", Role.READER)
    for ahead in (timedelta(), year):
        set_clock(monkeypatch, ahead)
        with pytest.raises(AccountError, match="expired"):
            users.link_owner(site.database, misdated)
        name = f"user-{ahead.days}"
        assert (
            users.link_owner(site.database, users.add_user(site.database, "test", name, Role.READER)) == name
        )
