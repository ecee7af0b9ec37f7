"""An auditor's and an operator's work from the command line, on a node that really ran."""

import csv
import hashlib
import json
import re
from pathlib import Path

import pytest
from sqlalchemy import text

from node.operate.retention.purger import purge
from node.operate.review.decisions import NewDecision, Verdict, decide
from node.state.database.rows import (
    KeptFile,
    kept_file_rows,
    load,
)
from node.state.database.tables import images, results
from node.state.store.opening import open_store
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.peers import Pacs
from tests.support.studies import new_study, one_view

pytestmark = pytest.mark.slow
MANUAL = (Path(__file__).parents[3] / "docs/audit.md").read_text()


@pytest.fixture(scope="module")
def site(module_database_url, tmp_path_factory):
    """Study 1 is sound. Study 2 has a damaged image, and its PACS refuses its reports."""
    folder = tmp_path_factory.mktemp("audited")
    with (
        Pacs() as pacs,
        Node(folder, database=module_database_url, destinations=[pacs.destination()]) as node,
    ):
        study = new_study([("L", "CC"), ("R", "CC")], AccessionNumber="A1001")
        damaged = one_view(AccessionNumber="=2+\x1b[2J")
        damaged.PixelData = damaged.PixelData[:100]
        pacs.answer = lambda event: 0xC000 * (event.dataset.StudyInstanceUID == damaged.StudyInstanceUID)
        node.send(*study, damaged)
        node.wait_until_idle()
        yield node, pacs, study


def printed(node, *arguments, status=0):
    run = node.cli(*arguments)
    assert run.returncode == status, run.stderr
    return run.stdout or run.stderr


def test_the_manuals_ten_queries_run_and_answer(site):
    node, pacs, study = site
    decide(node.database, "user:bea", 1, NewDecision(verdict=Verdict.ACCEPTED, analysis_id=1, mark=1))
    with node.database.write("user:bea") as transaction:
        transaction.audit("study.viewed", study_id=1)
    answers = [node.rows(query) for query in re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)]
    assert len(answers) == 10 and all(answers)
    where, provenance, counts, unsent, reasons, drift, models, viewers, verdicts, senders = answers
    assert {row.result_uid for row in where} == {each.SOPInstanceUID for each in pacs.results()}
    assert {row.sop_instance_uid for row in provenance} == {image.SOPInstanceUID for image in study}
    assert {(type(row.threshold), type(row.row_spacing_mm), len(row.model_hash)) for row in provenance} == {
        (float, float, 64)
    }
    assert [tuple(row)[1:] for row in counts] == [(3, 2, 0, 1, 0)]
    assert [(row.destination, row.status, row.results) for row in unsent] == [("pacs", "refused", 2)]
    assert [(row.status, row.images) for row in reasons] == [("failed", 1)]
    assert (drift[0].images, models[0].analyses, senders[0].sender) == (2, 2, "MODALITY")
    assert (viewers[0].actor, verdicts[0].verdict) == ("user:bea", "accepted")


def test_queries_as_a_table_json_and_csv(site):
    node, _, study = site
    table = printed(node, "audit", "images", "--status", "FAILED")
    assert "cut short" in table and "\x1b" not in table and len(table.splitlines()) == 2
    (line,) = printed(node, "audit", "images", "--uid", study[1].SOPInstanceUID, "--json").splitlines()
    assert json.loads(line)["marks"] == 0
    rows = list(csv.DictReader(printed(node, "audit", "images", "--format", "csv").splitlines()))
    assert [row["accession_number"][:4] for row in rows] == ["'=2+", "A100", "A100"] and rows[0][
        "marks"
    ] == ""
    events = printed(node, "audit", "events", "--format", "csv")
    assert "records.searched" in events and "Secret^" not in events
    assert json.loads(printed(node, "audit", "reconcile", "--json"))["deliveries"][0]["refused"] == 2
    assert "year first" in printed(node, "audit", "marks", "--since", "1/2/25", status=2)


def test_a_trace_says_why_a_study_is_stuck(site):
    trace = printed(site[0], "audit", "trace", "--study", "2")
    assert "pacs refused 2 results: 0xC000" in trace and "L CC failed: The pixel data is cut short" in trace
    assert "\x1b" not in trace


def test_a_rerun_tells_the_same_from_the_changed(site):
    node, _, study = site
    assert "identical" in printed(node, "audit", "rerun", study[0].SOPInstanceUID)
    (stored,) = node.rows("SELECT outcome FROM analyses WHERE id = 1")[0]
    moved = json.loads(stored)
    moved["findings"]["clusters"][0]["center"][0] += 1
    moved["model_hash"] = "older"
    with node.database.write() as transaction:
        transaction.execute(
            text("UPDATE analyses SET outcome = :moved WHERE id = 1"), {"moved": json.dumps(moved)}
        )
    found = json.loads(printed(node, "audit", "rerun", "--image", "1", "--json", status=1))
    assert (
        found["differences"] == ["clusters: not as recorded"]
        and "model_hash was older" in found["changes"][0]
    )


def test_operators_commands(site):
    node, pacs, _ = site
    assert "No study has that" in printed(node, "retry", "A404", status=2)
    assert "nothing was done" in printed(node, "cancel", "a1001", status=1)
    assert "Study 2: Cancelled 0 images and 2 results" in printed(node, "cancel", "--all")
    first = list(pacs.files)
    assert "Sending 4 results again" in printed(node, "resend", "A1001")
    wait_for(lambda: len(pacs.files) == 8)
    assert sorted(pacs.files[4:]) == sorted(first)
    assert "Queued 2 images" in printed(node, "reanalyze", "A1001")
    node.wait_until_idle()
    assert len(pacs.results("cad-sr")) == 3
    actors = node.rows("SELECT actor FROM v_events WHERE action LIKE 'operator.%'")
    assert len(actors) == 3 and all(actor.startswith("shell:") for (actor,) in actors)


def test_a_trace_outlives_the_files(site):
    node, pacs, _ = site
    store = open_store(node.settings)
    with node.database.write() as transaction:
        first = transaction.execute(images.select().where(images.c.id == 1)).one()
        sha256 = hashlib.sha256(store.read_unchecked(first.file_key)).hexdigest()
        for table in (images, results):
            for file in load(
                transaction.connection, KeptFile, kept_file_rows(table).where(table.c.study_id == 1)
            ):
                purge(transaction, file, "a test")
                store.delete(file.file_key)
    trace = json.loads(printed(node, "audit", "trace", "A1001", "--json"))
    assert trace["images"][0]["sha256"] == sha256 and trace["images"][0]["purged_at"]
    named = ("software_version", "model_hash", "threshold", "spacing_mm", "spacing_source", "pixel_sha256")
    assert all(analysis[name] for analysis in trace["analyses"] for name in named)
    assert {each["sop_instance_uid"] for each in trace["results"]} == {
        each.SOPInstanceUID for each in pacs.results()
    }
    assert {sent["answer"] for each in trace["results"] for sent in each["deliveries"]} == {"0x0000 Success"}
    assert "its trace remains" in printed(node, "audit", "rerun", "--image", "1", status=2)


def test_verify_prints_a_head_and_checks_it(site):
    node, *_ = site
    number, digest = re.search(r"Head: (\d+):(\w+)", printed(node, "audit", "verify")).groups()
    assert "kept head among them" in printed(node, "audit", "verify", "--head", f"{number}:{digest}")
    assert "cut off" in printed(node, "audit", "verify", "--head", f"{number}000:{digest}", status=1)
