"""Originals, corrections, duplicates, notes and restarts in seeded random orders, between the steps of a node."""

import random
from contextlib import suppress

import pytest
from pydicom.uid import generate_uid

from node.analysis.results.classes import SOP_CLASSES
from node.audit.period import Period
from node.audit.reconcile import reconcile
from node.audit.verify import verify_log
from node.operate.actions import act
from node.operate.holds import settle_hold
from node.operate.requests import NothingToDoError
from node.records import Action
from tests.support.corrections import QUALITY, SAFETY, WORKLIST, rejection_note, sides_in, unrecalled
from tests.support.dicom_files import changed
from tests.support.stepped import small_view, stepped_node
from tests.support.studies import evidence


def story(chance):
    """The objects of one study in their order of arrival, each image's newest copy, and the titles that reject it."""
    shared = {"StudyInstanceUID": generate_uid(), "PatientID": "SECRET-0", "PatientName": "Secret^0"}
    newest = [small_view(**shared) for _ in range(3)]
    threads = [[image] for image in newest]
    # The name and the ID change for the whole study, and a side for one image.
    for change in chance.sample(["PatientName", "PatientID", "side", "side"], chance.randint(1, 4)):
        for number in [chance.randrange(3)] if change == "side" else range(3):
            values = {"ImageLaterality": "R"} if change == "side" else {change: "Secret^new"}
            newest[number] = changed(newest[number], **values)
            threads[number].append(newest[number])
    for thread in threads:
        for _ in range(chance.randint(0, 2)):
            place = chance.randrange(len(thread))
            thread.insert(chance.randint(place + 1, len(thread)), thread[place])
    rejected = [
        (chance.choice(newest[1:]), chance.choice([QUALITY, SAFETY, WORKLIST]))
        for _ in range(chance.randint(0, 2))
    ]
    threads += [[rejection_note(title, image)] for image, title in rejected]
    turns = [thread for thread in threads for _ in thread]
    chance.shuffle(turns)
    titles = {image.SOPInstanceUID: [title for each, title in rejected if each is image] for image in newest}
    return [thread.pop(0) for thread in turns], {image.SOPInstanceUID: image for image in newest}, titles


def play(node, chance, objects, sender):
    def operate(action):
        with suppress(NothingToDoError):
            act(node.settings, node.database, action, actor="test", study_id=study)

    moves = [
        *[lambda: node.dispatcher.work()] * 5,
        *[lambda: node.reporter.work()] * 4,
        *[lambda: node.couriers[0].work()] * 2,
        node.restart,
        lambda: operate(chance.choice([Action.RESEND, Action.REANALYZE, Action.RETRY])),
    ]
    for each in objects:
        study = node.receive(each, sender=sender)
        for move in chance.choices(moves, k=chance.randint(0, 8)):
            move()
    node.finish()
    return study


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_all_that_stands_at_the_pacs_bears_each_images_newest_patient_and_side(tmp_path, database_url, seed):
    trusted = [{"ae_title": "PACS", "address": "127.0.0.1", "may_change_patient": True}]
    with stepped_node(tmp_path, database_url, senders=trusted) as (node, pacs):
        for number in range(4):
            chance = random.Random(f"{seed} {number} {bool(database_url)}")
            objects, newest, titles = story(chance)
            first = next(iter(newest.values()))
            study = play(node, chance, objects, chance.choice(["PACS", "MODALITY"]))
            if node.trace(study).held_since:
                settle_hold(node.settings, node.database, study, actor="test", patient_id=first.PatientID)
                node.finish()
            check(unrecalled(pacs.results(None, first.StudyInstanceUID)), newest, titles)
        with node.database.read() as connection:
            assert reconcile(connection, Period()).adds_up
        assert verify_log(node.database).intact


def check(standing, newest, titles):
    masks, reports = set(), []
    for result in standing:
        is_mask, is_report = (result.SOPClassUID == SOP_CLASSES[kind] for kind in ("seg", "cad-sr"))
        sides = sides_in(result) if is_mask or is_report else dict.fromkeys(evidence(result))
        for uid, side in sides.items():
            image = newest[uid]
            assert (result.PatientID, result.PatientName) == (image.PatientID, image.PatientName)
            assert side in (image.ImageLaterality, None)
            assert set(titles[uid]) <= {QUALITY}
        masks.update(sides if is_mask else ())
        reports += [result] if is_report else []
    # Recalling everything would pass the above.
    kept = {uid for uid in newest if not titles[uid]}
    last = max(reports, key=lambda report: report.ContentDate + report.ContentTime)
    assert masks >= kept and evidence(last) == kept and "not analyzed" not in last.SeriesDescription
