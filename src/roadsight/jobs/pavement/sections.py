"""The history of a road section. Each piece of road takes its latest usable observation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import compress, pairwise
from statistics import median
from typing import Any

import numpy as np

from roadsight.core.arrays import Array
from roadsight.jobs.pavement.lanes import PASS_GAP_S, FrameObservation
from roadsight.jobs.pavement.layout import SectionSpan
from roadsight.jobs.pavement.quantities import FrameAmounts
from roadsight.planning.assets import SURVEY_DURATION_S, VISIT_GAP_S, group_by_time
from roadsight.planning.coverage import Profile, compute_cuts_m

MIN_SAMPLE_AREA_M2 = 225
"""The nominal sample unit of ASTM D6433. A section is divided into as many units as hold this area."""
MAX_RESOLUTION_RATIO = 1.25


@dataclass(frozen=True)
class Pass:
    """Consecutive usable frames of a section."""

    frames: Sequence[FrameAmounts]
    profile: Profile

    @property
    def first(self) -> FrameObservation:
        return self.frames[0].observation

    @property
    def is_measured(self) -> Array:
        return self.profile.amounts.get("seen_m", np.zeros(len(self.profile.is_observed))) > 0

    def get_seconds_after(self, earlier: "Pass") -> float:
        """Infinite where a pass has no time."""
        if self.first.timestamp_s is None or earlier.first.timestamp_s is None:
            return math.inf
        return self.first.timestamp_s - earlier.first.timestamp_s

    def find_incompatibility(self, other: "Pass") -> str | None:
        """Return the reason why the quantities of two passes cannot be compared, if there is one."""
        if not (self.is_measured.any() and other.is_measured.any()):
            return "a survey has no sizes"
        surveys = self.first.survey, other.first.survey
        if surveys[0].card.sha256 != surveys[1].card.sha256:
            return "the surveys used different models"
        if surveys[0].settings.thresholds != surveys[1].settings.thresholds:
            return "the surveys used different thresholds"
        finer, coarser = sorted(
            median(frame.observation.result.frame.metadata.mm_per_px or 0 for frame in item.frames)
            for item in (self, other)
        )
        if self.first.finding.view != other.first.finding.view or coarser > MAX_RESOLUTION_RATIO * finer:
            return "the surveys differ in camera or resolution"
        return None


@dataclass(frozen=True)
class Snapshot:
    """A section after one survey. Pieces that the survey missed keep their earlier observation."""

    profile: Profile
    pass_indices: Array
    """The pass that each piece comes from, or -1."""
    first_pass_index: int
    """The survey's own passes start at this index."""

    @property
    def is_resurveyed(self) -> Array:
        return self.pass_indices >= self.first_pass_index


@dataclass(frozen=True)
class SectionHistory:
    passes: Sequence[Pass]
    snapshots: Sequence[Snapshot]
    pieces: Array
    """The mask of the pieces that belong to the section."""
    sample_cuts_m: Array

    def get_main_pass(self, snapshot: Snapshot) -> Pass:
        """Return the pass that observed the greatest length in the snapshot's own survey."""
        resurveyed = self.pieces & snapshot.is_resurveyed
        lengths_m = np.bincount(snapshot.pass_indices[resurveyed], np.diff(snapshot.profile.cuts_m)[resurveyed])
        return self.passes[int(lengths_m.argmax())]

    def get_day(self, snapshot: Snapshot) -> date | None:
        return self.get_main_pass(snapshot).first.day

    def select_measured_pieces(self, snapshot: Snapshot) -> Array:
        """Return the pieces that the snapshot's own survey measured."""
        return self.pieces & snapshot.is_resurveyed & (snapshot.profile.amounts.get("seen_m", 0) > 0)

    def list_frames(self, snapshot: Snapshot) -> list[FrameAmounts]:
        """Return the frames that the snapshot rests on."""
        frames: list[FrameAmounts] = []
        for index in np.unique(snapshot.pass_indices[self.pieces & (snapshot.pass_indices >= 0)]).tolist():
            current_counts = np.r_[0, (self.pieces & (snapshot.pass_indices == index)).cumsum()]
            candidates = self.passes[index].frames
            ranges = np.searchsorted(snapshot.profile.cuts_m, [frame.limits_m for frame in candidates])
            is_current = np.diff(current_counts[ranges])[:, 0] > 0
            frames += compress(candidates, is_current)
        return frames

    def sum_sample_units(self, snapshot: Snapshot) -> list[dict[Any, float]]:
        profile = snapshot.profile
        return [profile.sum_amounts(profile.select_pieces(*limits_m)) for limits_m in pairwise(self.sample_cuts_m)]


def build_history(span: SectionSpan, usable_frames: Sequence[FrameAmounts]) -> SectionHistory:
    """Order the frames into passes, and the passes into surveys.

    A pass starts a new survey if it is over 30 days after the start of the current one, or if it repeats at least
    half of that survey's ground on a later visit. Otherwise it completes the current survey.
    """
    start_m, end_m = span.surveyed_m
    extents = [extent for frame in usable_frames for extent in (frame.footprint, *frame.findings)]
    width_m = max((frame.observation.finding.frame_width_m or 0 for frame in usable_frames), default=0)
    measured_length_m = sum(frame.footprint.amounts.get("seen_m", 0) for frame in usable_frames)
    sample_count = max(1, int(min(end_m - start_m, measured_length_m) * width_m // MIN_SAMPLE_AREA_M2))
    sample_cuts_m = np.linspace(start_m, end_m, sample_count + 1)
    cuts_m = compute_cuts_m(extents, sample_cuts_m)
    snapshot = Snapshot(Profile(cuts_m, np.zeros(len(cuts_m) - 1, bool), {}), np.full(len(cuts_m) - 1, -1), 0)
    pieces = snapshot.profile.select_pieces(start_m, end_m)

    passes: list[Pass] = []
    snapshots = []
    for indices in group_by_time([frame.observation for frame in usable_frames], PASS_GAP_S):
        frames = [usable_frames[index] for index in indices]
        findings = [extent for frame in frames for extent in frame.findings]
        current = Pass(frames, Profile.from_pass(cuts_m, [frame.footprint for frame in frames], findings))
        observed = current.profile.is_observed
        if not (observed & pieces).any():
            continue
        if passes:
            surveyed = pieces & snapshot.is_resurveyed
            repeated_m, surveyed_m = map(current.profile.sum_length_m, (surveyed & observed, surveyed))
            is_repeat = 2 * repeated_m >= surveyed_m and current.get_seconds_after(passes[-1]) > VISIT_GAP_S
            survey_age_s = current.get_seconds_after(passes[snapshot.first_pass_index])
            if is_repeat or SURVEY_DURATION_S < survey_age_s < math.inf:
                snapshots.append(snapshot)
                snapshot = replace(snapshot, first_pass_index=len(passes))
        pass_indices = np.where(observed, len(passes), snapshot.pass_indices)
        snapshot = replace(snapshot, profile=snapshot.profile.update_with(current.profile), pass_indices=pass_indices)
        passes.append(current)
    return SectionHistory(passes, [*snapshots, snapshot] if passes else [], pieces, sample_cuts_m)
