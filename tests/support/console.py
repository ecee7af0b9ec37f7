"""The console's clients: a person with a cookie, a program with a token, and a real browser."""

import re
from contextlib import contextmanager

import httpx
import psutil

from node.web.accounts.roles import USER_ROLES, Role
from node.web.accounts.tokens import add_token
from node.web.accounts.users import add_user
from tests.support.needs import need_program

PASSWORD = "three plain words"
_LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


def add_accounts(database):
    """A user and a token for each role, named after it. Returns the tokens."""
    for role in USER_ROLES:
        add_user(database, "test", role, role, PASSWORD)
    return {role: add_token(database, "test", role, role) for role in Role}


def client_for(settings, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(
        base_url=settings.web.address, headers=headers, trust_env=False, timeout=120, **options
    )


def server_of(node):
    """The console's process."""
    children = psutil.Process(node.process.pid).children()
    (server,) = [
        child for child in children if any(link.status == "LISTEN" for link in child.net_connections())
    ]
    return server


def form_token(client, path="/signin"):
    return re.search(r'name="csrf" value="(\w+)"', client.get(path).text)[1]


def submit(client, path, **fields):
    return client.post(path, data={"csrf": form_token(client), **fields})


def sign_in(client, name):
    assert submit(client, "/signin", name=name, password=PASSWORD).status_code == 303
    return client


def multipart(*files, boundary="a-boundary"):
    """A STOW-RS request's arguments."""
    parts = [
        f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode() + file + b"\r\n" for file in files
    ]
    kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
    return {"content": b"".join(parts) + f"--{boundary}--\r\n".encode(), "headers": {"Content-Type": kind}}


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *_LOOPBACK_ONLY])
