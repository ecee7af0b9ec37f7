"""The `[retention]` section."""

from typing import Annotated

from pydantic import Field

from node.settings.base import Given, Section

# Zero is refused: some would mean "at once" by it, and some "never".
Days = Annotated[float, Field(gt=0, le=36500), Given]


class Retention(Section):
    enabled: bool = True
    image_days: Days = 30
    result_days: Days = 90
    unsent_result_days: Days | None = None  # those that no destination has taken; kept for ever unless given
    keep_reviewed: bool = True  # images with a reader's decision stay; labels need their pixels
    min_free_gb: Annotated[float, Field(ge=0, le=1e9), Given] | None = None  # a tenth of the disk, up to 20
    min_days: Days = 1  # a lack of space deletes nothing younger
