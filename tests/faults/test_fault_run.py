"""Every acknowledged image ends with one outcome, and each result arrives under one UID, whatever fails.

MAMMONODE_FAULT_RUN=long makes it 200 kills over 2,000 images; MAMMONODE_FAULT_SEED picks another run.
"""

import copy
import os
import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from pydicom.uid import generate_uid

from node.cli.demo.phantom import STANDARD_VIEWS, generate_view
from tests.faults.mishaps import Mishaps, small_disk
from tests.support.archive import SilentArchive
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.postgres import run_postgres
from tests.support.studies import evidence, predecessors

KILLS, IMAGES = (200, 2000) if os.environ.get("MAMMONODE_FAULT_RUN") == "long" else (6, 60)
SEED = int(os.environ.get("MAMMONODE_FAULT_SEED", "1"))
OTHER_MISHAPS = [
    *("terminate", "fill_disk", "cut_transfer", "hang_decoder", "crash_decoder", "damage_file"),
    *("pacs_down", "pacs_slow", "pacs_silent", "pacs_refuses"),
    *("pacs_hangs_up_on_a_kind", "pacs_has_no_room_for_a_kind", "archive_aborts_commitment"),
    *("store_read_only", "database_unwritable", "clock_was_ahead", "damage_header", "silent_clients"),
    *("results_read_only", "store_id_lost", "neglected_while_off"),
]


class Modality:
    """Sends each image again and again until it is acknowledged, as real ones do."""

    def __init__(self, node):
        self.node, self.acknowledged, self.gave_up = node, {}, False
        self.views = [
            generate_view(side, view, shape=(440, 320), spacing_mm=0.15) for side, view in STANDARD_VIEWS
        ]

    def new_study(self, views=4):
        study_uid, images = generate_uid(), copy.deepcopy(self.views[:views])
        for image in images:
            image.update(
                {"StudyInstanceUID": study_uid, "PatientID": study_uid, "SOPInstanceUID": generate_uid()}
            )
        return images

    def new_image(self):
        return self.new_study(1)[0]

    def send(self, images):
        while images and not self.gave_up:
            answers = list(zip(images, self.node.send(*images), strict=True))
            assert {status for _, status in answers} <= {0, 0xA700, None}
            self.acknowledged |= {
                each.SOPInstanceUID: each.StudyInstanceUID for each, status in answers if status == 0
            }
            images = [image for image, status in answers if status != 0]
            time.sleep(0.2 if images else 0)


@pytest.mark.slow
@pytest.mark.timeout(600 + 30 * KILLS)
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_nothing_is_lost_or_doubled(tmp_path, kind):
    chance = random.Random(SEED)
    plan = [("kill_node", "kill_worker", "kill_database")[number % 3] for number in range(KILLS)]
    plan += OTHER_MISHAPS * (1 + KILLS // 100)
    chance.shuffle(plan)
    with ExitStack() as stack:
        postgres = stack.enter_context(run_postgres()) if kind == "postgres" else None
        stack.enter_context(small_disk(tmp_path / "data"))
        pacs = stack.enter_context(SilentArchive())
        node = Node(
            tmp_path,
            environment=os.environ | {"PYTHONPATH": str(Path(__file__).with_name("poison"))},
            database=postgres and postgres.new_database("default_transaction_isolation = 'repeatable read'"),
            analysis={"deadline_seconds": 4},
            web={"enabled": True},
            destinations=[pacs.destination(timeout_seconds=2, commitment=True)],
        )
        stack.enter_context(node)
        threads, modality = stack.enter_context(ThreadPoolExecutor()), Modality(node)
        stack.callback(setattr, modality, "gave_up", True)
        mishaps = Mishaps(node, pacs, postgres, modality, chance)
        for turn, mishap in enumerate(plan):
            count = (IMAGES // 4) * (turn + 1) // len(plan) - (IMAGES // 4) * turn // len(plan)
            sending = [threads.submit(modality.send, modality.new_study()) for _ in range(count)]
            time.sleep(chance.random() ** 2)
            getattr(mishaps, mishap)()
            for future in sending:
                future.result()
            # The next mishap should find the node at work again, not still starting.
            wait_for(lambda: len(node.rows("SELECT 1 FROM jobs WHERE status = 'queued'")) < 4, 300)
        node.wait_until_idle(300)
        wait_for(lambda: not node.rows("SELECT 1 FROM deliveries WHERE status != 'delivered'"), 120)
        reconcile(node, pacs, modality.acknowledged, mishaps.expected)
        interrupted = node.rows("SELECT count(*) FROM jobs WHERE attempt > 1")[0][0]
        print(
            f"{kind}: {KILLS} kills, {len(modality.acknowledged)} images, {interrupted} analysed more than once"
        )


def reconcile(node, pacs, acknowledged, harmed):
    copies = node.rows(
        "SELECT sop_instance_uid, is_current, status, reason FROM jobs JOIN images ON id = image_id"
    )
    standing = [row for row in copies if row.is_current]
    assert len(acknowledged) >= IMAGES
    assert not node.rows("SELECT id FROM images WHERE purged_at IS NOT NULL")
    assert Counter(row.sop_instance_uid for row in standing) == Counter(acknowledged.keys())
    assert all(row.reason.startswith("Duplicate") for row in copies if not row.is_current)
    for row in standing:
        wanted = harmed.get(row.sop_instance_uid)
        assert (row.status == "failed" and wanted in row.reason) if wanted else row.status == "analyzed", row

    arrived = {result.SOPInstanceUID: result for result in pacs.results()}
    assert len(set(pacs.files)) == len(arrived), "a UID came with two different contents"
    assert arrived.keys() == {row[0] for row in node.rows("SELECT sop_instance_uid FROM results")}
    assert all(result.PatientID == result.StudyInstanceUID for result in arrived.values())
    segmented = Counter(
        result.ReferencedSeriesSequence[0].ReferencedInstanceSequence[0].ReferencedSOPInstanceUID
        for result in arrived.values()
        if result.Modality == "SEG"
    )
    assert segmented == Counter(acknowledged.keys() - harmed.keys())

    studies, reports = defaultdict(set), defaultdict(list)
    for image_uid, study_uid in acknowledged.items():
        studies[study_uid].add(image_uid)
    for result in arrived.values():
        reports[result.StudyInstanceUID, result.SOPClassUID] += [result] if result.Modality == "SR" else []
    chains = {key: chain for key, chain in reports.items() if chain}
    assert len(chains) == 2 * len(studies)
    for (study_uid, _), chain in chains.items():
        cited = {uid for report in chain for uid in predecessors(report)}
        (latest,) = [report for report in chain if report.SOPInstanceUID not in cited]
        assert evidence(latest) == studies[study_uid]
        assert len({frozenset(evidence(report)) for report in chain}) == len(chain), "a report was doubled"
    assert node.cli("audit", "verify").returncode == 0
