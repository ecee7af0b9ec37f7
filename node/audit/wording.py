"""Events and states in plain words."""

from collections import defaultdict
from typing import Any

from node.analysis.results.classes import RECALL_REASONS
from node.records import NoteKind, Rejection, ResultKind

KIND_NAMES: dict[str, str] = {
    ResultKind.SEG: "Segmentation",
    ResultKind.SEG_STRICT: "Strict segmentation",
    ResultKind.GSPS: "Presentation state",
    ResultKind.CAPTURE: "Secondary capture",
    ResultKind.CAD_SR: "CAD report",
    ResultKind.MEASUREMENT_SR: "Measurement report",
    NoteKind.REJECTION: "Rejection note",
}
KIND_NAMES |= {
    kind: f"{KIND_NAMES[kind.in_sct]} (SRT codes)" for kind in ResultKind if kind not in KIND_NAMES
}
REJECTIONS: dict[str, str] = {
    Rejection.QUALITY: "rejected for its quality",
    Rejection.PATIENT_SAFETY: "rejected for patient safety",
    Rejection.WRONG_WORKLIST_ENTRY: "rejected for a wrong worklist entry",
}
_RECALLS = {str(kind): reason for kind, reason in RECALL_REASONS.items()}

_SENTENCES = {
    "image.received": "Received from {sender} by {via}",
    "image.superseded": "Replaced by a sound copy, image {by}",
    "image.corrected": "Corrected by image {by}, in its {changed}",
    "image.rejected": "The note in object {by} says that it is {code}",
    "image.routed": "Also goes wherever its copy, image {by}, was routed",
    "image.set_aside": "Set aside: the study is another patient's",
    "study.held": "Held: the images name more than one patient",
    "study.released": "No longer held",
    "result.recalled": "{kind} recalled. {recall_kind}",
    "delivery.held": "{kind} held back from {destination}",
    "operator.correct": "Gave the study to the patient of image {image}",
    "operator.withdraw": "Withdrew the study",
    "operator.reinstate": "Took the withdrawal back",
    "operator.removed": "{kind} removed by hand at {destination}",
    "operator.send_period": "Asked to send the results of the studies received {period}",
    "patient.erased": "Erased a patient: {objects} objects, {results} results",
    "image.purged": "Image deleted",
    "result.purged": "Result file deleted",
    "job.queued": "Queued again",
    "job.running": "Analysis started",
    "job.analyzed": "Analyzed with {method}: {marks}",
    "job.skipped": "Not analyzed",
    "job.failed": "Analysis failed",
    "result.created": "{kind} written",
    "report.failed": "A report could not be written",
    "delivery.pending": "{kind} queued for {destination}",
    "delivery.delivered": "{kind} delivered to {destination}",
    "delivery.refused": "{kind} refused by {destination}",
    "delivery.cancelled": "{kind} will not go to {destination}",
    "commitment.requested": "{kind}: asked {destination} to confirm that it is stored",
    "commitment.confirmed": "{kind}: {destination} confirmed that it is stored",
    "commitment.cancelled": "{kind}: no longer waits for {destination} to confirm",
    "commitment.declined": "{kind}: {destination} will not confirm that it is stored",
    "study.name_removed": "Name and birth date removed, as the last file is gone",
    "destination.failing": "{destination} stopped taking results",
    "destination.recovered": "{destination} answers again",
    "operator.retry": "Asked to try again",
    "operator.resend": "Asked to send the results again",
    "operator.reanalyze": "Asked for a new analysis",
    "operator.cancel": "Cancelled what was waiting",
    "operator.pull": "Asked a PACS for studies",
    "image.rerun": "Run again as a check: {verdict}",
    "reader.accepted": "Mark {mark} accepted",
    "reader.dismissed": "Mark {mark} dismissed",
    "reader.added": "Missed cluster added",
    "reader.clear": "Read as free of calcifications",
    "reader.benign": "Read as benign",
    "reader.withdrew": "Decision withdrawn: {verdict} by {reader}",
    "reader.restored": "Decision restored: {verdict} by {reader}",
    "image.rerun_failed": "Could not be run again as a check",
    "log.verified": "Verified the log: {events} events are intact",
    "log.verification_failed": "Verified the log, and found a fault",
    "access.refused": "Refused {route} to the role {role}",
    "records.exported": "Exported {rows} of the {what}",
    "study.viewed": "Study viewed",
    "result.downloaded": "{kind} downloaded",
    "records.searched": "Searched the {what}",
    "labels.exported": "Exported readers' decisions, with their images",
    "user.signed_in": "Signed in from {address}",
    "user.signed_out": "Signed out",
    "user.refused": "Sign-in from {address} refused",
    "user.added": "Added the user {name} as {role}",
    "user.removed": "Removed the user {name}",
    "user.role_changed": "Made {name} {role}",
    "user.reset": "Reset the password of {name}",
    "user.password_set": "Password set",
    "token.added": "Made the token {name} as {role}",
    "token.revoked": "Revoked the token {name}",
    "peer.refused": "Refused {ae_title} at {address}",
    "node.started": "Version {version} started on {host}",
    "node.stopped": "Stopped on {host}",
    "dispatcher.active": "{host} took over dispatching",
    "settings.changed": "Settings changed: {changes}",
    "leftovers.deleted": "Deleted files that nothing refers to",
    "backup.made": "Backed up to {folder}",
    "backup.restored": "Restored from {folder}",
    "database.moved": "Database moved from {before} to {after}",
    "database.migrated": "Database brought to revision {after}",
}


def describe(action: str, detail: dict[str, Any]) -> str:
    words: dict[str, Any] = defaultdict(str, detail)
    words["kind"] = KIND_NAMES.get(str(words["kind"]), words["kind"])
    words["marks"] = counted(words["marks"], "mark") if words["marks"] else "no findings"
    if isinstance(words["unsearched_share"], float):
        words["marks"] += f", {not_searched(words['unsearched_share'])}"
    words["rows"] = counted(words["rows"], "row")
    words["changes"] = ", ".join(words["changes"]) if isinstance(words["changes"], dict) else ""
    changed = words["changed"] if isinstance(words["changed"], list) else []
    words["changed"] = ", ".join(str(each).replace("_", " ").replace(" id", " ID") for each in changed)
    words["code"] = REJECTIONS.get(str(words["code"]), "")
    words["recall_kind"] = _RECALLS.get(str(words["recall_kind"]), "")
    plain = action.replace(".", " ").replace("_", " ").capitalize()
    if words["erased"]:
        return f"{plain}; its details were erased"
    sentence = _SENTENCES[action].format_map(words) if action in _SENTENCES else plain
    sentence = (
        f"{words['kind']} cannot be sent to {words['destination']}" if words["is_file_lost"] else sentence
    )
    sentence = f"The earlier outcome stands. {sentence}" if words["kept"] else sentence
    cause = words["reason"] or (words["answer"] if action.startswith("delivery.") else "")
    return " ".join(f"{sentence}: {cause}".split()) if cause else sentence


def not_searched(share: float) -> str:
    return f"{max(share, 0.01) * 100:.0f} % not searched"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
