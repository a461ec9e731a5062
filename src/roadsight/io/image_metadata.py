"""The capture time, position and scale that an image file holds in EXIF, XMP, an XMP sidecar or GeoTIFF tags."""

import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import ExifTags

from roadsight.core.errors import InputError
from roadsight.core.frames import FrameMetadata
from roadsight.geometry.flags import INVALID_EMBEDDED_POSITION
from roadsight.io.aerial import compute_aerial_scale
from roadsight.io.coordinates import parse_angle
from roadsight.io.image_headers import MetadataBlocks, read_metadata_blocks
from roadsight.io.projections import convert_to_degrees
from roadsight.io.times import parse_time_zone

Position = tuple[float, float]
Tags = Mapping[int, Any]
DATUM_CRS = {"TOKYO": "EPSG:4301"}
"""By GPSMapDatum. The other datums that cameras write are within a metre or two of WGS 84."""
_PIXEL_SCALE_TAG, _TIE_POINT_TAG, _TRANSFORMATION_TAG, _GEO_KEYS_TAG = 33550, 33922, 34264, 34735
_GEOGRAPHIC_CRS_KEY, _PROJECTED_CRS_KEY, _USER_DEFINED_CRS = 2048, 3072, 32767


class _PositionError(Exception):
    """The file has a position that cannot be used. The message is shown in `reason`."""


def read_frame_metadata(path: Path) -> FrameMetadata:
    blocks = _read_blocks(path)
    return FrameMetadata(**_parse_blocks(blocks, path), mm_per_px=compute_aerial_scale(blocks))


def find_xmp_sidecar(path: Path) -> Path | None:
    names = (stem + suffix for stem in (str(path), os.path.splitext(path)[0]) for suffix in (".xmp", ".XMP"))
    return next(map(Path, filter(os.path.isfile, names)), None)


def _read_blocks(path: Path) -> MetadataBlocks:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # Pillow warns of each damaged tag.
            return read_metadata_blocks(path)
    except InputError:  # The run reports the file when it decodes the pixels.
        return MetadataBlocks({}, {}, {}, b"", (0, 0))


def _parse_blocks(blocks: MetadataBlocks, path: Path) -> dict[str, Any]:
    """Return `time`, `latitude` and `longitude` where valid, or `flags` with the cause of an unusable position."""
    base, capture, gps, packet, _ = blocks
    xmp = _parse_xmp(packet)
    sidecar = _parse_xmp(_read_sidecar(path))
    values: dict[str, Any] = {}
    if time := next(_parse_times(capture, base, gps, xmp, sidecar), None):
        values["time"] = time
    readers: list[Callable[[], Position | None]] = [
        partial(_parse_exif_position, gps, path),
        partial(_parse_xmp_position, xmp),
        partial(_parse_xmp_position, sidecar),
        partial(_parse_geotiff_position, base, path),
    ]
    causes = []
    for read_position in readers:
        try:
            if position := read_position():
                return values | {"latitude": position[0], "longitude": position[1]}
        except _PositionError as error:
            causes.append(str(error))
    return values | ({"flags": (INVALID_EMBEDDED_POSITION(cause=causes[0]),)} if causes else {})


def _read_sidecar(path: Path) -> bytes:
    try:
        return sidecar.read_bytes() if (sidecar := find_xmp_sidecar(path)) else b""
    except OSError:
        return b""


def _parse_xmp(packet: bytes) -> dict[str, str]:
    """Return the top-level properties by lower-case local name. XMP writes each as an attribute or an element."""
    properties: dict[str, str] = {}
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        for rdf in ElementTree.fromstring(packet.strip(b"\0 \r\n")).iter() if packet else ():
            for description in rdf if rdf.tag.endswith("}RDF") else ():
                for name, text in [*description.items(), *((child.tag, child.text or "") for child in description)]:
                    if text.strip():
                        properties.setdefault(name.rpartition("}")[2].lower(), text.strip())
    return properties


def _get_text(tags: Tags, tag: int) -> str:
    value = tags.get(tag, "")
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip(" :\0")


def _parse_times(capture: Tags, base: Tags, gps: Tags, *xmp_packets: Mapping[str, str]) -> Iterator[datetime]:
    """Yield the valid times, best first. DateTime is never used, because an editor overwrites it."""
    tag, tags = ExifTags.Base, {**base, **capture}
    for time_tags in (
        (tag.DateTimeOriginal, tag.SubsecTimeOriginal, tag.OffsetTimeOriginal),
        (tag.DateTimeDigitized, tag.SubsecTimeDigitized, tag.OffsetTimeDigitized),
    ):
        text, fraction, offset = (_get_text(tags, time_tag) for time_tag in time_tags)
        with suppress(ValueError):
            time = datetime.fromisoformat(re.sub(r"^(\d{4})[:/](\d\d)[:/]", r"\1-\2-", text))
            time += timedelta(seconds=float(f"0.{fraction}") if fraction.isdecimal() else 0)
            with suppress(ValueError):
                time = time.replace(tzinfo=parse_time_zone(offset)) if offset else time
            yield time
    for properties in xmp_packets:
        for name in ("datetimeoriginal", "datecreated", "createdate"):
            with suppress(ValueError):
                if "T" in properties.get(name, ""):
                    yield datetime.fromisoformat(properties[name])
    with suppress(ValueError, TypeError, LookupError, OverflowError):
        date = datetime.strptime(_get_text(gps, ExifTags.GPS.GPSDateStamp), "%Y:%m:%d").replace(tzinfo=UTC)
        yield date + timedelta(hours=_sum_sexagesimal(gps[ExifTags.GPS.GPSTimeStamp]))


def _sum_sexagesimal(value: Any) -> float:
    """Sum degrees or hours, minutes and seconds. Some cameras write an unused part as the rational 0/0."""
    parts = value if isinstance(value, tuple) else (value,)
    return sum(float(part) / 60**index for index, part in enumerate(parts) if getattr(part, "numerator", 1))


def _parse_exif_position(gps: Tags, path: Path) -> Position | None:
    tag = ExifTags.GPS
    if tag.GPSLatitude not in gps and tag.GPSLongitude not in gps:
        return None
    try:
        angles = [_sum_sexagesimal(gps[angle_tag]) for angle_tag in (tag.GPSLatitude, tag.GPSLongitude)]
    except (LookupError, TypeError, ValueError):
        raise _PositionError("the EXIF position is incomplete or damaged") from None
    if _get_text(gps, tag.GPSStatus).upper() == "V" or not any(angles):
        raise _PositionError("the camera had no GPS fix")
    letters = [_get_text(gps, letter_tag).upper()[:1] for letter_tag in (tag.GPSLatitudeRef, tag.GPSLongitudeRef)]
    if letters[0] not in ("N", "S") or letters[1] not in ("E", "W"):
        raise _PositionError("the EXIF position names no hemisphere")
    latitude, longitude = (-abs(a) if letter in "SW" else a for a, letter in zip(angles, letters, strict=True))
    position = _validate_position(latitude, longitude, "EXIF")
    if crs := DATUM_CRS.get(_get_text(gps, tag.GPSMapDatum).upper()):
        return _convert_position(longitude, latitude, crs, path)
    return position


def _parse_xmp_position(properties: Mapping[str, str]) -> Position | None:
    """XMP writes `33,27.0S` or `33,27,0S`. DJI writes signed degrees, and in some models spells `GpsLongtitude`."""
    texts = properties.get("gpslatitude", ""), properties.get("gpslongitude") or properties.get("gpslongtitude", "")
    if not any(texts):
        return None
    try:
        latitude, longitude = (
            parse_angle(text.replace(",", " ") + (letter if text[-1:].isdigit() else ""), hemispheres)[0]
            for text, letter, hemispheres in zip(
                texts,
                (properties.get("gpslatituderef", ""), properties.get("gpslongituderef", "")),
                ("NS", "EW"),
                strict=True,
            )
        )
    except ValueError:
        raise _PositionError("the XMP position is incomplete or damaged") from None
    if properties.get("gpsstatus", "").upper() in ("V", "INVALID") or not (latitude or longitude):
        raise _PositionError("the camera had no GPS fix")
    return _validate_position(latitude, longitude, "XMP")


def _parse_geotiff_position(tags: Tags, path: Path) -> Position | None:
    """Return the position of the image's centre."""
    if _GEO_KEYS_TAG not in tags:
        return None
    try:
        keys = {key: value for key, _, _, value in np.reshape(tags[_GEO_KEYS_TAG], (-1, 4))[1:].tolist()}
        centre_px = np.array([tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]]) / 2
        if _TRANSFORMATION_TAG in tags:
            x, y = (np.reshape(tags[_TRANSFORMATION_TAG], (4, 4)) @ [*centre_px, 0, 1])[:2]
        else:
            tie_point, scale = tags[_TIE_POINT_TAG], tags[_PIXEL_SCALE_TAG]
            x, y = tie_point[3:5] + (centre_px - tie_point[:2]) * (scale[0], -scale[1])
        code = keys.get(_PROJECTED_CRS_KEY) or keys.get(_GEOGRAPHIC_CRS_KEY, _USER_DEFINED_CRS)
        if code == _USER_DEFINED_CRS:
            raise _PositionError("the GeoTIFF's coordinate system has no EPSG code")
        return _validate_position(*_convert_position(x, y, f"EPSG:{code}", path), "GeoTIFF")
    except (LookupError, TypeError, ValueError, InputError):
        raise _PositionError("the GeoTIFF tags are incomplete or damaged") from None


def _convert_position(x: float, y: float, crs: str, path: Path) -> Position:
    longitude, latitude = convert_to_degrees(np.array([[x, y]], float), crs, path)[0].tolist()
    return latitude, longitude


def _validate_position(latitude: float, longitude: float, source_name: str) -> Position:
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise _PositionError(f"the {source_name} position {latitude:g}, {longitude:g} is out of range")
    return latitude, longitude
