"""Views and marks with the measurements by which they are compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.clustering import positions_mm
from pipeline.location.body import Body, body_of, in_mm
from pipeline.location.frame import Frame, frame_of, outer_or_upper_axis
from pipeline.location.records import Mark, View

_PATTERN_SPECKS = 20


@dataclass(frozen=True)
class MeasuredView:
    """A view with its geometry, which is worked out once and only if it is needed."""

    view: View

    @cached_property
    def body(self) -> Body:
        return body_of(self.view.findings, self.view.spacing_mm)

    @cached_property
    def frame(self) -> Frame | None:
        return frame_of(self.view, self.body)

    @cached_property
    def axes(self) -> np.ndarray:
        """Forward, and along the chest wall as the image is stored."""
        return np.array([self.body.forward, np.abs(self.body.forward[::-1])])

    @cached_property
    def handedness(self) -> float:
        """1 if the second axis points outward or upward, -1 if it points away, and 0 if that is not known."""
        axis = outer_or_upper_axis(self.view, self.body)
        return 0.0 if axis is None else float(axis @ self.axes[1])

    @cached_property
    def landmarks(self) -> np.ndarray:
        """The middle of the outline, and the nipple, which is NaN where it is not known."""
        return np.array([self.body.outline.mean(axis=0), self.frame.nipple if self.frame else (np.nan,) * 2])


@dataclass(frozen=True)
class Sighting:
    mark: Mark
    on: MeasuredView

    @cached_property
    def depth_mm(self) -> float | None:
        """Readers go by the depth along the nipple's line, or by an arc around the nipple. This is their mean."""
        frame, center = self.on.frame, self.mark.cluster.center
        return (frame.depth_mm(center) + frame.distance_mm(center)) / 2 if frame else None

    @cached_property
    def from_landmarks_mm(self) -> np.ndarray:
        return (in_mm(self.mark.cluster.center, self.on.view.spacing_mm) - self.on.landmarks) @ self.on.axes.T

    @cached_property
    def pattern_mm(self) -> np.ndarray:
        surest = sorted(self.mark.cluster.calcifications, key=lambda speck: -speck.score)[:_PATTERN_SPECKS]
        return positions_mm(surest, self.on.view.spacing_mm)
