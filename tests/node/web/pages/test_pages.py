"""Pages, the API and monitoring, over HTTP."""

import io
import re
import subprocess
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks.million import accession_number, fill
from node.batch.evaluate.labels import read_labels
from node.cli.demo.phantom import planted_specks
from node.operate.retention.purger import purge
from node.state.database.rows import (
    KeptFile,
    kept_file_rows,
    load,
)
from node.state.database.tables import images
from node.web.returning import own_address
from tests.support.console import add_accounts, client_for, form_token, sign_in, submit
from tests.support.dicom_files import to_bytes
from tests.support.needs import MAMMONODE
from tests.support.studies import new_study, one_view

ROOT = Path(__file__).parents[4]
PAGES = (
    *(
        "/",
        "/?days=728",
        "/studies",
        "/studies?q=family&status=failed&sender=MAMMO1&since=2020-01",
        "/upload",
    ),
    *("/audit", "/audit?study=2&action=job.failed", "/audit/reconcile?since=", "/audit/verify", "/accounts"),
    *("/password", "/reference", "/api/status", "/api/studies", "/api/images?format=csv", "/api/events"),
    *("/api/marks", "/api/reconciliation", "/api/openapi.json", "/metrics"),
)


def panes(html):
    return re.findall(r'<figure class="pane (\w+)', html)


def test_every_page_answers_empty_and_filled(bare, database_url):
    site, client = bare(database=database_url)
    add_accounts(site.database)
    admin = sign_in(client(), "administrator")
    assert "No study has arrived yet" in admin.get("/studies").text
    assert [path for path in PAGES if admin.get(path).status_code != 200] == []
    fill(site.database, 240, days=20)
    assert [
        path for path in (*PAGES, "/studies/2", "/api/studies/2") if admin.get(path).status_code != 200
    ] == []
    first = admin.get("/api/studies").json()
    second = admin.get("/api/studies", params={"before": first["next"]}).json()
    assert [study["id"] for study in first["studies"] + second["studies"]] == list(range(60, 0, -1))
    assert second["next"] is None
    for path, status in {
        "/studies/999": 404,
        f"/studies/{2**63}": 422,
        "/audit?since=soon": 400,
        "/none": 404,
        "/results/4": 410,
    }.items():
        assert admin.get(path).status_code == status and 'role="alert"' in admin.get(path).text


def test_a_search_keeps_its_text_out_of_the_address_and_looks_are_audited(bare):
    site, client = bare()
    add_accounts(site.database)
    fill(site.database, 12)
    reader, auditor = sign_in(client(), "reader"), sign_in(client(), "auditor")
    address = submit(reader, "/search", to="/studies", q="Family2", status="").headers["location"]
    assert re.fullmatch(r"/studies\?find=\w+", address) and "Family" not in address
    assert re.findall(r">(A\d+)<", reader.get(address).text) == [accession_number(2)]
    assert auditor.get(address).status_code == 410
    reader.get("/studies/2"), reader.get("/studies/2")
    log = auditor.get("/api/events?actor=user:reader").text
    assert re.findall(r'"action":"([\w.]+)"', log) == ["study.viewed", "records.searched", "user.signed_in"]
    assert '"studies":[2]' in log and "Family" not in log


def test_a_mistyped_filter_is_refused_and_not_ignored(bare):
    site, client = bare()
    add_accounts(site.database)
    auditor = sign_in(client(), "auditor")
    assert auditor.get("/api/images?status=failed").status_code == 200
    answer = auditor.get("/api/images?staus=failed")
    assert answer.status_code == 400 and "staus" in answer.json()["detail"]


def test_what_cannot_be_logged_is_not_shown(bare):
    site, client = bare()
    add_accounts(site.database)
    fill(site.database, 4)
    reader = sign_in(client(), "reader")
    with site.database.write() as transaction:
        transaction.connection.exec_driver_sql(
            "CREATE TRIGGER jam BEFORE INSERT ON audit_events BEGIN SELECT RAISE(ABORT, 'full'); END"
        )
    for path in ("/studies", "/studies/1", "/api/studies/1", "/api/images/1"):
        assert reader.get(path).status_code == 503 and accession_number(1) not in reader.get(path).text
    assert reader.get("/").status_code == 200


def test_the_manual_lists_every_route(bare):
    site, client = bare()
    token = add_accounts(site.database)["reader"]
    paths = client().get("/api/openapi.json", headers={"Authorization": f"Bearer {token}"}).json()["paths"]
    offered = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert (
        set(re.findall(r"^\| `((?:GET|POST|DELETE) \S+)`", (ROOT / "docs/api.md").read_text(), re.MULTILINE))
        == offered
    )


@pytest.mark.slow
def test_a_token_from_the_command_line(console):
    program = client_for(
        console.node.settings, console.node.cli("tokens", "add", "bi", "--role", "auditor").stdout.strip()
    )
    assert program.post("/api/verification").json()["intact"]
    assert re.search(r"bi +auditor", console.node.cli("tokens", "list").stdout)
    console.node.cli("tokens", "revoke", "bi")
    assert program.get("/api/status").status_code == 401


@pytest.mark.slow
def test_no_image_looks_clear_unless_it_is(console):
    study = new_study(PatientName="Secret^<script>alert(1)</script>", StationName="<i>unit")
    by_view = {image.ImageLaterality + image.ViewPosition: image for image in study}
    by_view["RMLO"].PixelData = bytes(100)
    del by_view["LMLO"].ImagerPixelSpacing
    number, ids = console.receive(*study, by_view["RCC"])
    ids = dict(zip(by_view, ids, strict=False))
    reader = console.user("reader")
    html = reader.get(f"/studies/{number}").text
    assert panes(html) == ["failed", "skipped", "clear", "marked"]  # and the duplicate has no pane
    assert "cut short" in html and "No pixel spacing" in html
    assert not any(
        tag in reader.get(path).text
        for tag in ("<script>", "<i>unit")
        for path in ("/", "/studies", f"/studies/{number}")
    )
    assert [reader.get(f"/images/{ids[view]}/preview").status_code for view in ("RMLO", "LMLO")] == [409, 200]
    assert [reader.get(f"/api/images/{ids[view]}").json()["findings"] for view in ("RMLO", "LMLO")] == [
        None,
        None,
    ]

    assert reader.get(f"/images/{ids['LCC']}/preview").is_success
    with console.node.database.write() as transaction:
        damaged, purged = (
            load(transaction.connection, KeptFile, kept_file_rows(images).where(images.c.id == ids[view]))[0]
            for view in ("RCC", "LCC")
        )
        purge(transaction, purged, "a test")
    (console.node.settings.data_dir / damaged.file_key).write_bytes(b"rot")
    assert "damaged" in reader.get(f"/images/{damaged.id}/preview").text
    assert "was deleted" in reader.get(f"/images/{purged.id}/preview").text
    html = reader.get(f"/studies/{number}").text
    assert (
        panes(html)[3] == "purged"
        and "Deleted; had 1 mark" in html
        and "was deleted" in html
        and f"/images/{purged.id}/preview" not in html
    )


@pytest.mark.slow
def test_a_region_has_the_stored_pixels_at_full_resolution(console):
    _, (image,) = console.receive(dataset := one_view())
    x, y = (round(value) - 20 for value in planted_specks("L", "CC")[0].center)
    png = console.user("reader").get(f"/images/{image}/region?x={x}&y={y}&w=50&h=40&crop=true").content
    shown, stored = (
        cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED),
        dataset.pixel_array[y : y + 40, x : x + 50],
    )
    assert shown.shape == (40, 50) and np.corrcoef(shown.ravel(), stored.ravel())[0, 1] > 0.999


@pytest.mark.slow
def test_an_operator_resends_and_downloads_the_very_bytes(console):
    number, (image,) = console.receive(one_view())
    admin, program = console.user("administrator"), console.program("administrator")
    sent = console.pacs.files[-3:]
    assert (
        "Sending 3 results again"
        in admin.get(submit(admin, f"/studies/{number}/resend").headers["location"]).text
    )
    console.node.wait_until_idle()
    assert sorted(console.pacs.files[-3:]) == sorted(sent)
    assert (
        "Nothing was done" in admin.get(submit(admin, f"/studies/{number}/cancel").headers["location"]).text
    )
    assert program.post(f"/api/studies/{number}/retry").status_code == 409
    assert program.post(f"/api/studies/{number}/reanalyze", params={"image": image}).is_success
    console.node.wait_until_idle()
    trace = program.get(f"/api/studies/{number}").json()
    assert len(trace["analyses"]) == 2
    assert [(e["actor"], e["action"]) for e in trace["timeline"] if e["action"].startswith("operator.")] == [
        ("user:administrator", "operator.resend"),
        ("token:administrator", "operator.reanalyze"),
    ]
    file = admin.get(f"/results/{trace['results'][0]['id']}").content
    assert any(file.endswith(each[-2000:]) for each in sent)


@pytest.mark.slow
def test_an_upload_names_each_files_fate_and_can_keep_its_results_here(console):
    admin, image = console.user("administrator"), one_view()
    files = [("files", ("a.dcm", to_bytes(image))), ("files", ("<notes>.txt", b"hello"))]
    html = admin.post("/upload", data={"csrf": form_token(admin)}, files=files, follow_redirects=True).text
    assert "Received" in html and "&lt;notes&gt;.txt" in html and "Not a DICOM file" in html
    console.node.wait_until_idle()
    assert not console.pacs.results(None, image.StudyInstanceUID)
    assert "kept here" in admin.get(re.search(r"/studies/\d+", html)[0]).text


@pytest.mark.slow
def test_decisions_become_labels_that_evaluate_reads(console, tmp_path):
    number, (left, right) = console.receive(*new_study([("L", "CC"), ("R", "CC")]))
    reader = console.program("reader")

    def decide(image, verdict, **more):
        analysis = reader.get(f"/api/images/{image}").json()["analysis_id"]
        return reader.post(
            f"/api/images/{image}/decisions", json={"verdict": verdict, "analysis_id": analysis, **more}
        )

    assert [decide(left, verdict, mark=1).status_code for verdict in ("dismissed", "accepted")] == [201, 201]
    added = decide(left, "added", box=[50, 590, -10, 560]).json()["id"]
    assert decide(right, "clear").is_success
    for verdict, more in [
        ("clear", {}),
        ("accepted", {"mark": 99}),
        ("added", {"box": [-9, -9, -1, -1]}),
        ("benign", {"analysis_id": 0}),
    ]:
        assert decide(left, verdict, **more).status_code == 409
    console.program("administrator").post(f"/api/studies/{number}/reanalyze")
    console.node.wait_until_idle()
    found = reader.get(f"/api/images/{left}").json()
    assert [each["verdict"] for each in found["decisions"]] == ["accepted", "added"]

    zipfile.ZipFile(io.BytesIO(reader.get("/api/labels").content)).extractall(tmp_path / "zip")
    labels = {label.file: label for label in read_labels(tmp_path / "zip/labels.jsonl")}
    marked, clear = labels[f"images/{left}.dcm"], labels[f"images/{right}.dcm"]
    mark = tuple(map(tuple, found["findings"]["clusters"][0]["outline"]))
    assert marked.clusters == (mark, ((0, 560), (50, 560), (50, 590), (0, 590)))
    assert clear.is_clear and (clear.patient, clear.split) == (marked.patient, marked.split)
    assert "SECRET" not in (tmp_path / "zip/labels.jsonl").read_text()

    assert reader.delete(f"/api/images/{left}/decisions/{added}").status_code == 204
    assert console.node.cli("labels", tmp_path / "folder").returncode == 0
    assert "not empty" in console.node.cli("labels", tmp_path / "folder").stderr
    lines = [
        line
        for line in (tmp_path / "folder/labels.jsonl").read_text().splitlines()
        if f"/{left}." in line or f"/{right}." in line
    ]
    (tmp_path / "folder/ours.jsonl").write_text("\n".join(lines))
    scored = subprocess.run(
        [*MAMMONODE, "evaluate", tmp_path / "folder/ours.jsonl"], capture_output=True, text=True
    )
    assert scored.returncode == 0, scored.stderr


def test_the_reference_has_values_bodies_and_the_roles_that_are_let_in(bare):
    site, client = bare()
    tokens = add_accounts(site.database)
    html = sign_in(client(), "reader").get("/reference").text
    for said in (
        "retry | resend | reanalyze | cancel",
        "json | csv; &#34;json&#34; by default",
        "patient_id",
    ):
        assert said in html
    listed = re.findall(r"<code>(GET|POST|DELETE) (\S+)</code>.*?Roles</dt><dd>(.*?)<", html, re.DOTALL)
    assert len(listed) > 25
    stranger = client("10.0.0.9")
    for method, path, roles in listed:
        address = re.sub(r"{\w+}", "1", path)
        answers = {
            role: stranger.request(method, address, headers={"Authorization": f"Bearer {token}"}).status_code
            for role, token in tokens.items()
        }
        let_in = [role for role, status in answers.items() if status != 403]
        assert let_in == (list(tokens) if roles == "Anybody" else roles.split(", ")), path


@pytest.mark.parametrize(
    "address", ["//example.org", "https://example.org/", "/\\example.org", "/a\n/b", "/?a=\n"]
)
def test_a_sign_in_leads_to_no_other_site(address):
    assert own_address(address) == "/"
