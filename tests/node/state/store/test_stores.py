"""A folder and a real S3 server keep the same promises."""

import os
import pickle
import shutil
import socket
import subprocess
import sys
from datetime import timedelta

import psutil
import pytest

from node.cli.demo.ports import free_port
from node.errors import NodeError
from node.settings.model import Settings
from node.state.database.opening import open_database
from node.state.database.transaction import utc_now
from node.state.store.base import KEY, DamagedFileError, new_key
from node.state.store.opening import WrongStoreError, open_store, pair_store, store_faults
from tests.support.seaweed import run_seaweed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def seaweed():
    with run_seaweed() as server:
        yield server


@pytest.fixture(params=["folder", "s3", "s3 over https"])
def store(request, tmp_path):
    sections = request.getfixturevalue("seaweed").new_store() if request.param != "folder" else {}
    if request.param == "s3 over https":
        sections["s3"] = request.getfixturevalue("seaweed").over_https
    return paired(Settings(data_dir=tmp_path / "data", **sections))


def paired(settings):
    pair_store(store := open_store(settings), open_database(settings, migrate=True))
    return store


@pytest.mark.parametrize("is_written", [False, True])
def test_a_first_start_that_is_cut_short_harms_nothing(tmp_path, monkeypatch, is_written):
    settings = Settings(data_dir=tmp_path)
    store, database = open_store(settings), open_database(settings, migrate=True)

    def cut(key, data, write=store.write):
        if is_written:
            write(key, data)
        raise OSError("cut short")

    with monkeypatch.context() as patch, pytest.raises(WrongStoreError, match="cut short"):
        patch.setattr(store, "write", cut)
        pair_store(store, database)
    pair_store(store, database)
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT * FROM facts").all() == [("store-id", store.identity())]
    database.engine.dispose()


def test_files_are_written_listed_read_and_deleted(store):
    assert store.listing("results") == {}
    file = store.put(key := new_key("results", "cad-sr-"), b"report")
    assert KEY.fullmatch(key)
    assert pickle.loads(pickle.dumps(store)).read(key, file.sha256) == b"report"
    day = key.rpartition("/")[0]
    assert store.listing("results") == {day: None}
    assert abs(store.listing(day)[key] - utc_now()) < timedelta(minutes=1)
    store.delete(key)
    store.delete(key)
    with pytest.raises(DamagedFileError, match="missing"):
        store.read(key, file.sha256)


def test_a_full_size_image_is_adopted(store):
    (part := store.incoming / "a.part").write_bytes(data := os.urandom(27_000_000))
    store.adopt(key := new_key("images"), part)
    assert store.read_unchecked(key) == data
    assert not part.exists()


@pytest.mark.parametrize("size", [1000, 27_000_000])
def test_over_https_a_body_is_the_plain_content(seaweed, tmp_path, size):
    store = paired(Settings(data_dir=tmp_path, **seaweed.new_store() | {"s3": seaweed.over_https}))
    sent = []

    def note(request, **_):
        sent.append(" ".join(f"{name}: {value}" for name, value in request.headers.items()).lower())

    with store._bucket() as files:
        files.s3.meta.events.register("before-send.s3", note)
        (part := store.incoming / "a.part").write_bytes(os.urandom(size))
        store.adopt(new_key("images"), part)
        files.s3.meta.events.unregister("before-send.s3", note)
    assert sent and not any("aws-chunked" in headers or "x-amz-trailer" in headers for headers in sent)


@pytest.mark.parametrize("size", [1000, 27_000_000])
@pytest.mark.parametrize("garble", [lambda body: b"400\r\n" + body, lambda body: body[:-1] + b"x"])
def test_what_a_server_stores_otherwise_is_never_taken_for_stored(seaweed, tmp_path, size, garble):
    store = paired(Settings(data_dir=tmp_path, **seaweed.new_store() | {"s3": seaweed.over_https}))

    def change(params, **_):
        if isinstance(params.get("Body"), bytes):
            params["Body"] = garble(params["Body"])

    (part := store.incoming / "a.part").write_bytes(bytes(size))
    with store._bucket() as files:
        events = files.s3.meta.events
    events.register("provide-client-params.s3", change)
    try:
        for attempt in (lambda key: store.adopt(key, part), lambda key: store.write(key, bytes(size))):
            with pytest.raises(OSError, match="as it was sent"):
                attempt(key := new_key("images"))
            with pytest.raises(FileNotFoundError):
                store.read_unchecked(key)
    finally:
        events.unregister("provide-client-params.s3", change)
    assert part.exists()


def test_a_changed_file_is_noticed(store):
    file = store.put(key := new_key("images"), b"as sent")
    store.write(key, b"changed")
    with pytest.raises(DamagedFileError, match="damaged"):
        store.read(key, file.sha256)


def test_one_unreadable_file_is_damage_and_no_outage(tmp_path):
    store = paired(Settings(data_dir=tmp_path))
    (tmp_path / (key := new_key("images"))).mkdir(parents=True)
    with pytest.raises(DamagedFileError, match="cannot be read"):
        store.read(key, "")


def test_so_is_one_key_that_s3_denies(seaweed, tmp_path):
    store = paired(Settings(data_dir=tmp_path, **seaweed.new_store()))
    file = store.put(key := new_key("results"), b"result")

    def ask_as_nobody(request, **_):
        if key in request.url:
            del request.headers["Authorization"]

    with store._bucket() as files:
        files.s3.meta.events.register("before-send.s3", ask_as_nobody)
    try:
        with pytest.raises(DamagedFileError, match=r"cannot be read.*AccessDenied"):
            store.read(key, file.sha256)
    finally:
        files.s3.meta.events.unregister("before-send.s3", ask_as_nobody)


def test_an_unmounted_folder_is_an_outage_and_a_refused_node_leaves_it_one(tmp_path):
    store = paired(settings := Settings(data_dir=tmp_path / "data", store=str(tmp_path / "mount")))
    file = store.put(new_key("images"), b"image")
    shutil.move(tmp_path / "mount", tmp_path / "away")
    (tmp_path / "mount").mkdir()
    with pytest.raises(WrongStoreError, match="not in"):
        paired(settings)
    for attempt in (lambda: store.read(file.file_key, file.sha256), lambda: store.delete(file.file_key)):
        with pytest.raises(OSError, match="not mounted"):
            attempt()


@pytest.mark.parametrize("fault", ["down", "wrong key", "no bucket"])
def test_an_s3_outage_never_passes_for_a_missing_file(seaweed, tmp_path, monkeypatch, fault):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    sections = seaweed.new_store()
    sections |= {
        "down": {"s3": seaweed.section | {"endpoint": f"http://127.0.0.1:{free_port()}"}},
        "wrong key": {"s3": seaweed.section | {"secret_key_file": None}},
        "no bucket": {"store": "s3://absent/prefix"},
    }[fault]
    settings = Settings(data_dir=tmp_path, **sections)
    with pytest.raises(OSError, match="cannot be used") as caught:
        open_store(settings).read_unchecked(new_key("images"))
    assert not isinstance(caught.value, FileNotFoundError)
    assert "s3cr3t" not in str(caught.value) and "mistyped" not in str(caught.value)
    assert store_faults(settings)
    with pytest.raises(WrongStoreError, match="Cannot use the store"):
        paired(settings)


def test_a_key_that_s3_will_not_delete_is_no_outage(seaweed, tmp_path):
    sections = seaweed.new_store()
    paired(Settings(data_dir=tmp_path, **sections)).write(key := new_key("images"), b"kept")
    store = open_store(Settings(data_dir=tmp_path, **sections | {"s3": seaweed.read_only}))
    assert "AccessDenied" in store.refusal_to_delete(key) and store.read_unchecked(key) == b"kept"
    away = seaweed.section | {"endpoint": f"http://127.0.0.1:{free_port()}"}
    with pytest.raises(OSError, match="cannot be used"):
        open_store(Settings(data_dir=tmp_path, **sections | {"s3": away})).refusal_to_delete(key)


def test_the_same_store_works_again_after_the_server_is_back(seaweed, tmp_path):
    store = paired(Settings(data_dir=tmp_path, **seaweed.new_store()))
    file = store.put(new_key("images"), b"image")
    seaweed.kill()
    try:
        with pytest.raises(OSError, match="cannot be used"):
            store.read(file.file_key, file.sha256)
    finally:
        seaweed.start()
    assert store.read(file.file_key, file.sha256) == b"image"


def test_it_speaks_to_its_endpoint_alone_whatever_the_environment_says(seaweed, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        url = f"http://127.0.0.1:{decoy.getsockname()[1]}"
        names = [
            "AWS_EC2_METADATA_SERVICE_ENDPOINT",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            "AWS_ENDPOINT_URL",
        ]
        environment = dict.fromkeys([*names, "AWS_ENDPOINT_URL_S3", "http_proxy", "https_proxy"], url)
        environment |= {"AWS_DEFAULTS_MODE": "auto", "AWS_PROFILE": "absent"}
        script = (
            "from node.settings.model import Settings; from node.state.store.opening import open_store\n"
            f"store = open_store(Settings(**{seaweed.new_store()!r}))\n"
            "store.write('key', b'text'); print(store.read_unchecked('key'))"
        )
        done = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, timeout=60
        )
        assert (done.stdout, done.stderr) == (b"b'text'\n", b"")
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()


def test_the_test_server_stays_on_loopback(seaweed):
    sockets = psutil.Process(seaweed.process.pid).net_connections()
    assert {end.ip for each in sockets for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"store": "s3://images"}, "go together"),
        ({"s3": {"endpoint": "http://127.0.0.1:1"}}, "go together"),
        ({"store": "s3://", "s3": {"endpoint": "http://127.0.0.1:1"}}, "name the bucket"),
        ({"store": "s3://images", "s3": {"endpoint": "http://127.0.0.1:1"}}, "AWS_ACCESS_KEY_ID"),
    ],
)
def test_incomplete_settings_are_refused_before_any_request(monkeypatch, sections, message):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with pytest.raises(NodeError, match=message):
        open_store(Settings(**sections))
