"""Matching the sources of a rerun to the stored frames, so that no result or correction is lost."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from roadsight.core.arrays import compute_pixel_hash
from roadsight.core.concurrency import map_in_threads
from roadsight.core.disk_collections import DiskIndex, DiskList, ScratchDatabase, encode_text
from roadsight.core.errors import InputError
from roadsight.core.frames import Source
from roadsight.pipeline.decoding import Decoder, compute_source_hash, read_file_signature
from roadsight.pipeline.sampling import SequenceSource
from roadsight.store.records import FrameState

logger = logging.getLogger(__name__)
MAX_EDITED_PROBES = 32
PAIRING_TABLES = (
    "CREATE TABLE states (id INTEGER PRIMARY KEY, location, name, base_name, signature, hash)",
    "CREATE INDEX states_by_location ON states (location)",
    "CREATE TABLE sources (id INTEGER PRIMARY KEY, location, name, base_name, signature, hash)",
    "CREATE TABLE pairs (source_id INTEGER PRIMARY KEY, state_id INTEGER UNIQUE)",
)
INSERT_SOURCE = """
    INSERT INTO sources VALUES (?1, ?2, ?3, ?4, ?5, (SELECT hash FROM states WHERE location = ?2 AND signature = ?5))"""
PAIRING_KEYS = ("hash, location", "hash, name", "hash, base_name", "hash", "location", "name")
INSERT_PAIRS = """
    INSERT INTO pairs SELECT source.id, state.id
    FROM (SELECT id, {keys}, row_number() OVER (PARTITION BY {keys} ORDER BY id) AS rank
        FROM sources WHERE id NOT IN (SELECT source_id FROM pairs)) AS source
    JOIN (SELECT id, {keys}, row_number() OVER (PARTITION BY {keys} ORDER BY id) AS rank
        FROM states WHERE id NOT IN (SELECT state_id FROM pairs)) AS state USING ({keys}, rank)"""
"""Pairs the unpaired sources and states that have equal keys, in order. NULL equals nothing."""


@dataclass(frozen=True, slots=True)
class FrameMatch:
    """What is known of a source before it is decoded."""

    state: FrameState | None = None
    content_hash: str | None = None
    file_signature: str | None = None
    is_offline: bool = False
    """Whether the file cannot be read or decoded, so that its content is taken to be the stored one."""
    has_same_pixels: bool = False
    """Whether the file has changed in its metadata only, as it does when it is geotagged."""

    @classmethod
    def create_offline(cls, state: FrameState) -> "FrameMatch":
        return cls(state, state.content_hash, state.file_signature, is_offline=True)

    @property
    def is_edited(self) -> bool:
        """Whether the frame has a stored result, and now shows another image."""
        return bool(self.state and self.state.has_prediction) and not (self.is_unchanged or self.has_same_pixels)

    @property
    def is_unchanged(self) -> bool:
        return self.state is not None and self.state.content_hash == self.content_hash


def match_frames(sources: Sequence[Source], states: Sequence[FrameState]) -> Sequence[FrameMatch]:
    """Pair each source with at most one stored frame: by content first, and then by location.

    Files with identical content are paired by path, then by name, then in order. A file is hashed only where its
    signature differs from the stored one.
    """
    database = ScratchDatabase(*PAIRING_TABLES)
    for index, state in enumerate(states):
        values = index, *_build_match_keys(state), state.file_signature, state.content_hash
        database.execute("INSERT INTO states VALUES (?, ?, ?, ?, ?, ?)", *values)
    for index, source in enumerate(sources):
        database.execute(INSERT_SOURCE, index, *_build_match_keys(source), read_file_signature(source))
    unhashed = DiskList(index for (index,) in database.execute("SELECT id FROM sources WHERE hash IS NULL"))
    hashes = map_in_threads(compute_source_hash, (sources[index] for index in unhashed))
    for index, content_hash in zip(unhashed, hashes, strict=True):
        database.execute("UPDATE sources SET hash = ? WHERE id = ?", content_hash, index)
    for keys in PAIRING_KEYS:
        database.execute(INSERT_PAIRS.format(keys=keys))

    matches = DiskList[FrameMatch]()
    query = "SELECT id, state_id, hash, signature FROM sources LEFT JOIN pairs ON source_id = id ORDER BY id"
    for index, state_index, content_hash, signature in database.execute(query):
        paired = None if state_index is None else states[state_index]
        if paired is None or content_hash is not None:
            matches.append(FrameMatch(paired, content_hash, signature))
        elif paired.path and paired.path != sources[index].path and paired.path.exists():
            # An unreadable file must not inherit the result of another file that merely has its name.
            matches.append(FrameMatch(None, None, signature))
        else:
            matches.append(FrameMatch.create_offline(paired))
    return matches


def compare_changed_pixels(
    sources: Sequence[Source], matches: Sequence[FrameMatch], decoder: Decoder
) -> Sequence[FrameMatch]:
    """Decode the changed files, to tell an edited image from new metadata and from a damaged file."""

    def compare(source: Source, match: FrameMatch) -> FrameMatch:
        assert match.state is not None
        try:
            pixels = decoder.decode(source)
        except InputError:
            return FrameMatch.create_offline(match.state)
        return replace(match, has_same_pixels=compute_pixel_hash(pixels) == match.state.pixel_hash)

    if not (edited_count := sum(match.is_edited for match in matches)):
        return matches
    edited = ((sources[index], match) for index, match in enumerate(matches) if match.is_edited)
    comparisons, is_other_survey = DiskList[FrameMatch](), edited_count > len(matches) / 2
    for match in map_in_threads(lambda pair: compare(*pair), edited):
        comparisons.append(match)
        is_other_survey &= match.is_edited
        if is_other_survey and len(comparisons) == MAX_EDITED_PROBES:  # Decoding all would only delay the refusal.
            break
    remaining = iter(comparisons)
    return DiskList(next(remaining, match) if match.is_edited else match for match in matches)


def check_no_result_is_lost(
    directory: Path, sources: Sequence[Source], matches: Sequence[FrameMatch], states: Sequence[FrameState]
) -> None:
    """Raise InputError where the rerun would delete stored results, or replace them with another survey's.

    An image may be edited in place. Where most images have changed, or a name now refers to another file while the
    original still exists, the inputs are a different survey.
    """
    advice = "give another output directory, or delete those results with --prune (prune=True in Python)."
    edited, retained_count = DiskList[tuple[Path | None, FrameState]](), 0
    matched_ids, video_hashes, video_errors = DiskIndex(), set(), {}
    for source, match in zip(sources, matches, strict=True):
        retained_count += match.is_unchanged or match.has_same_pixels
        if match.state:
            matched_ids.increment(str(match.state.id))
            if match.is_edited:
                edited.append((source.path, match.state))
        # An unchanged video may be sampled at other frames. The hash of a frame starts with that of its file.
        if source.frame_index is not None and match.content_hash and not match.is_offline:
            video_hash = match.content_hash.partition(":")[0]
            if isinstance(source, SequenceSource) and source.error:
                video_errors[video_hash] = source.error
            else:
                video_hashes.add(video_hash)
    replaced_names = DiskList(
        state.name
        for path, state in edited
        if (len(edited) > retained_count and (len(sources) > 1 or path != state.path))
        or (path != state.path and state.path and state.path.exists())
    )
    if replaced_names:
        raise InputError(
            f"{directory} holds results for {_describe_frames(replaced_names)} whose content differs in the inputs. "
            f"For a different survey, {advice}"
        )
    for state in states if video_errors else ():
        video_hash = state.content_hash.partition(":")[0]
        if state.has_prediction and video_hash in video_errors and video_hash not in video_hashes:
            raise InputError(f"{video_errors[video_hash]} {directory} holds results for it. Correct that, {advice}")
    missing_names = DiskList(
        state.name
        for state in states
        if state.has_prediction
        and str(state.id) not in matched_ids
        and (state.has_corrections or state.content_hash.partition(":")[0] not in video_hashes)
    )
    if missing_names:
        raise InputError(
            f"{directory} holds results for {_describe_frames(missing_names)} that the inputs no longer contain. "
            f"Add the missing inputs, {advice}"
        )


def check_no_measurement_is_lost(directory: Path | None, lost_inputs: Mapping[str, Sequence[str]]) -> None:
    """`lost_inputs` holds the names of the frames that were processed with an input which the call omits."""
    for description, names in lost_inputs.items():
        if names:
            raise InputError(
                f"{directory} holds results for {_describe_frames(names)} that were made with {description}, which "
                "this call omits. Give it again, or replace those results with --prune (prune=True in Python)."
            )


def warn_of_lapsed_corrections(names: Sequence[str]) -> None:
    if names:
        logger.warning("The corrections of %s no longer apply, since the pixels have changed.", _describe_frames(names))


def check_offline_frames(cached_names: Sequence[str], stale_names: Sequence[str]) -> None:
    """Of the unreadable frames that have results, warn of the cached ones and refuse those that need inference."""
    if stale_names:
        raise InputError(
            f"Inference must be repeated for {_describe_frames(stale_names)} that cannot be read, because the model, a "
            "setting or roadsight has changed. Restore the files, or replace their results with errors by --prune."
        )
    if cached_names:
        logger.warning("The stored results are kept for %s that cannot be read.", _describe_frames(cached_names))


def _describe_frames(names: Sequence[str]) -> str:
    return f"1 image ({names[0]})" if len(names) == 1 else f"{len(names):,} images (the first is {names[0]})"


def _build_match_keys(frame: Source | FrameState) -> tuple[bytes | None, bytes, bytes]:
    """Return the location, the name and the base name."""
    location = encode_text(f"{frame.frame_index}:{os.path.normcase(frame.path)}") if frame.path else None
    return location, encode_text(frame.name), encode_text(frame.name.rpartition("/")[2])
