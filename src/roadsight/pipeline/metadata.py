"""The metadata stage: each frame's time, position, asset and temperature. It needs no pixels."""

from collections.abc import Iterable, Sequence

from roadsight.core.disk_collections import DiskList
from roadsight.core.frames import FrameMetadata, Source
from roadsight.core.settings import Settings
from roadsight.geometry.asset_matching import Assets, match_assets
from roadsight.geometry.frame_values import MetadataValues
from roadsight.io.inventory import read_inventory
from roadsight.pipeline.geolocation import locate_frames


def resolve_frame_metadata(sources: Sequence[Source], settings: Settings) -> tuple[Sequence[FrameMetadata], Assets]:
    """Return the metadata of each source, and the inventory rows of the matched assets."""
    frames, metadata = locate_frames(sources, settings), DiskList[FrameMetadata]()

    def collect_metadata(chunk: Iterable[MetadataValues]) -> None:
        for values in chunk:
            values["flags"] = tuple(values.get("flags", ()))
            metadata.append(FrameMetadata(**values))

    if not settings.inventory:
        collect_metadata(frames)
        return metadata, {}
    inventory = read_inventory(settings.inventory, settings.columns, settings.crs)
    return metadata, match_assets(frames, inventory, settings, collect_metadata)
