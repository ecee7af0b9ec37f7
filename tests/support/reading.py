"""Stored images whose findings a test chooses, as another model or operating point would give them."""

from dataclasses import replace

from sqlalchemy import select

from node.operate.stored_image import stored_image
from node.state.database.tables import analyses, jobs


def analyze_again(database, image_id, **changes):
    """Records a new analysis, with the last one's findings but for `changes`. Returns its number."""
    with database.write() as transaction:
        image = stored_image(transaction.connection, image_id)
        row = transaction.execute(select(analyses).where(analyses.c.id == image.analysis_id)).one()._asdict()
        findings = replace(image.findings, **changes)
        outcome = image.outcome.model_copy(update={"findings": findings})
        row |= {"outcome": outcome.model_dump_json(), "marks": outcome.marks, "finished_at": transaction.now}
        row["unsearched_share"] = findings.unsearched and findings.unsearched.share
        del row["id"]
        number = transaction.insert(analyses, **row)
        transaction.update(jobs, image_id, analysis_id=number)
    return number


def first_mark(database, image_id):
    with database.read() as connection:
        return stored_image(connection, image_id).findings.marks[0]


def moved(mark, dx, dy=0, *, scale=1):
    def move(point):
        return tuple(
            round(middle + (at - middle) * scale + shift, 2)
            for at, middle, shift in zip(point, mark.center, (dx, dy), strict=True)
        )

    return replace(mark, center=move(mark.center), outline=tuple(map(move, mark.outline)))
