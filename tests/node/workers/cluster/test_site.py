"""Two nodes, a scheduler and a worker on Postgres and S3, each killed in the middle of a job."""

import signal
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from node.state.store.opening import open_store
from tests.support.cluster import Member, cluster_section
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.peers import Pacs
from tests.support.seaweed import run_seaweed
from tests.support.studies import evidence, new_study, one_view

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("site")
    with run_seaweed() as seaweed, Pacs() as pacs, ExitStack() as parts:
        common = {"cluster": cluster_section(folder / "ca"), **seaweed.new_store()}
        shared = {"database": postgres.new_database(), "destinations": [pacs.destination()], **common}
        shared["study"] = {"quiet_seconds": 2}
        # The worker comes first: nothing depends on the order of starting.
        worker = Member("worker", folder / "worker", **common).launch()
        parts.push(worker)
        receiver = parts.enter_context(Node(folder / "receiver", roles="receive", **shared))
        active = parts.enter_context(Node(folder / "active", **shared))
        wait_for(lambda: "This node dispatches" in active.log)
        standby = parts.enter_context(Node(folder / "standby", **shared))
        scheduler = parts.enter_context(Member("scheduler", folder / "scheduler", **common))
        yield SimpleNamespace(**locals())
        for member in (worker, receiver, active, standby, scheduler):
            assert "secret" not in member.log.lower() and "s3cr3t" not in member.log


def job(site, image):
    query = "SELECT jobs.* FROM jobs JOIN images ON id = image_id WHERE sop_instance_uid = :uid"
    (row,) = site.receiver.rows(query, uid=image.SOPInstanceUID)
    return row


def caught_in_mid_job(site):
    """Stops the analyzing process, so that the job stays in its hands."""
    (analyst,) = wait_for(lambda: site.worker.analysts)
    analyst.send_signal(signal.SIGSTOP)
    image = one_view()
    assert site.receiver.send(image) == [0]
    wait_for(lambda: job(site, image).status == "running")
    return image, analyst


def assert_one_outcome(site, *study):
    site.receiver.wait_until_idle()
    assert {(job(site, image).status, job(site, image).crashes) for image in study} == {("analyzed", 0)}
    uid = study[0].StudyInstanceUID
    counts = {kind: len(site.pacs.results(kind, uid)) for kind in ("seg", "cad-sr", "measurement-sr")}
    assert counts == {"seg": len(study), "cad-sr": 1, "measurement-sr": 1}
    assert evidence(site.pacs.results("cad-sr", uid)[0]) == {image.SOPInstanceUID for image in study}


def test_a_study_that_is_split_over_receivers_gets_one_report(site):
    study = new_study()
    assert site.receiver.send(*study[:2]) + site.standby.send(*study[2:]) == [0] * 4
    assert_one_outcome(site, *study)
    assert "stands by" in site.standby.log
    assert not list(site.folder.rglob("*.dcm")) and not list(site.folder.rglob("*.part"))


def test_a_killed_worker_costs_the_image_nothing(site):
    image, _ = caught_in_mid_job(site)
    site.worker.kill()
    wait_for(lambda: job(site, image).status == "queued")
    site.worker.start()
    assert_one_outcome(site, image)
    assert job(site, image).attempt > 1


def test_work_goes_on_after_the_scheduler_is_killed_and_restarted(site):
    image, analyst = caught_in_mid_job(site)
    site.scheduler.kill()
    wait_for(lambda: job(site, image).status == "queued")
    analyst.resume()
    site.scheduler.start()
    assert_one_outcome(site, image)


def test_the_standby_takes_over_from_a_killed_dispatcher(site):
    image, analyst = caught_in_mid_job(site)
    site.active.kill()
    wait_for(lambda: job(site, image).attempt == 2)
    analyst.resume()
    assert_one_outcome(site, image)
    assert "This node dispatches" in site.standby.log


def test_while_the_store_is_away_images_are_refused_and_jobs_wait(site):
    image, analyst = caught_in_mid_job(site)
    site.seaweed.kill()
    try:
        analyst.resume()
        assert site.receiver.send(one_view()) == [0xA700]
        wait_for(lambda: "Waiting for the store" in (job(site, image).reason or ""))
    finally:
        site.seaweed.start()
    assert_one_outcome(site, image)


def test_a_site_is_backed_up_from_s3_and_restored_into_s3(site, tmp_path, postgres):
    assert site.receiver.send(one_view()) == [0]
    site.receiver.wait_until_idle()
    assert site.receiver.cli("backup", tmp_path / "backup").returncode == 0
    new = Node(tmp_path / "new", database=postgres.new_database(), **site.seaweed.new_store())
    assert new.cli("restore", tmp_path / "backup").returncode == 0
    files = "SELECT file_key, sha256 FROM images UNION SELECT file_key, sha256 FROM results ORDER BY 1"
    assert new.rows(files) == site.receiver.rows(files)
    assert all(open_store(new.settings).read(*file) for file in new.rows(files))


def test_every_part_stops_cleanly(site):
    assert [member.stop() for member in (site.standby, site.worker, site.scheduler)] == [0, 0, 0]
