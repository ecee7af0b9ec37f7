"""The conformance statement lists just what the code offers."""

import re
from pathlib import Path

from node.analysis.results.classes import NOTE_CLASSES, SOP_CLASSES
from node.dicom.network.listener import service_contexts
from node.dicom.network.negotiation import PREFERENCE
from node.dicom.network.services import COMMITMENT, FIND, MOVE
from node.dicom.syntaxes import LOSSLESS_SYNTAXES

STATEMENT = (Path(__file__).parents[2] / "docs" / "conformance.md").read_text()


def table(heading):
    section = STATEMENT.split(f"## {heading}\n")[1].split("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if "| 1.2.840" in line]


def test_services():
    offered = {context.abstract_syntax for context in service_contexts()}
    assert {row[1] for row in table("Services")} == offered | {COMMITMENT, FIND, MOVE}


def test_transfer_syntaxes_and_their_ranks():
    stated = {row[2]: int(row[0]) for row in table("Transfer syntaxes accepted")}
    assert stated == {syntax: rank for rank, group in enumerate(PREFERENCE, 1) for syntax in group}
    assert stated.keys() == set(LOSSLESS_SYNTAXES)


def test_objects_created():
    rows = table("Objects created")
    assert {
        kind: row[2] for row in rows for kind in re.findall("`(.+?)`", row[0])
    } == SOP_CLASSES | NOTE_CLASSES
