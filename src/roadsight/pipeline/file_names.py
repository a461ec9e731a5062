"""The names of the overlays, previews and masks in an output directory."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import count

from roadsight.core.disk_collections import DiskIndex

IMAGE_DIRECTORIES = ("overlays", "previews", "masks")
MAX_STEM_BYTES = 220
"""File systems allow 255 bytes, and a stem gets a temporary prefix, a counter and a suffix."""


def build_file_stem(name: str) -> str:
    """Return the frame's `name` as a relative path that cannot leave the output directory."""
    parts = [
        "__" if part == ".." else part.replace(":", "_")
        for part in name.replace("\\", "/").split("/")
        if part not in ("", ".")
    ]
    if len(parts[-1].encode()) > MAX_STEM_BYTES:
        parts[-1] = hashlib.sha256(parts[-1].encode()).hexdigest()
    return "/".join(parts)


def assign_file_stems(names: Sequence[str]) -> Iterator[str]:
    """Yield a stem for each name, distinct also on a case-insensitive file system.

    Of the names that collide, one that needs no escaping keeps its stem. The others get `~2`, `~3` and so on.
    """
    reserved, assigned, numbered_stems = DiskIndex(), DiskIndex(), {}
    for name in names:
        reserved.increment(build_file_stem(name).casefold())
    for is_escaped in (False, True):
        for index, name in enumerate(names):
            if ((stem := build_file_stem(name)) != name) != is_escaped:
                continue
            # The second overlay of "scan" is "scan.2.jpg", which the first overlay of "scan.2" must not overwrite.
            extends_other = (match := re.fullmatch(r"(.+)\.\d+", stem)) and match[1].casefold() in reserved
            if assigned.increment(stem.casefold()) > 1 or extends_other:
                candidates = (f"{stem}~{counter}" for counter in count(2))
                numbered_stems[index] = next(item for item in candidates if reserved.increment(item.casefold()) == 1)
    return (numbered_stems.get(index) or build_file_stem(name) for index, name in enumerate(names))


def build_image_paths(file_stem: str, index: int) -> tuple[str, str]:
    """Return the paths of the preview and the overlay of a frame's finding at `index`."""
    name = f"{file_stem}.{index + 1}.jpg" if index else f"{file_stem}.jpg"
    return f"previews/{name}", f"overlays/{name}"


def build_mask_path(file_stem: str) -> str:
    return f"masks/{file_stem}.png"
