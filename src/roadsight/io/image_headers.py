"""The EXIF directories and the XMP packet of an image file, read without decoding its pixels."""

import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin

from roadsight.io.images import TIFF_SUFFIXES, open_image

_DAMAGED_METADATA_ERRORS = (OSError, ValueError, SyntaxError, TypeError, LookupError, struct.error, zlib.error)
_PNG_METADATA_CHUNKS = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")


class MetadataBlocks(NamedTuple):
    base_tags: dict[int, Any]
    exif_tags: dict[int, Any]
    gps_tags: dict[int, Any]
    xmp_packet: bytes
    size_px: tuple[int, int]
    """The stored width and height. A TIFF without those tags has zeros."""


def read_metadata_blocks(path: Path) -> MetadataBlocks:
    """A damaged block is returned empty. Raises InputError for a file that is no image."""
    if path.suffix.lower() in TIFF_SUFFIXES:  # Pillow parses the tags of layouts that it cannot open.
        with suppress(*_DAMAGED_METADATA_ERRORS), path.open("rb") as file:
            header = file.read(16)
            directory = TiffImagePlugin.ImageFileDirectory_v2(header if b"+" in header[2:4] else header[:8])
            exif = Image.Exif()
            exif.bigtiff, exif.endian = b"+" in header[2:4], "<" if header[:2] == b"II" else ">"
            exif.load_from_fp(file, directory.next)
            size_px = exif.get(ExifTags.Base.ImageWidth, 0), exif.get(ExifTags.Base.ImageLength, 0)
            return _collect_blocks(exif, exif.get(ExifTags.Base.XMLPacket, b""), size_px)
    with open_image(path) as image:
        with suppress(*_DAMAGED_METADATA_ERRORS):
            if image.format == "PNG":
                image.info |= _read_png_metadata(path)
        exif = Image.Exif()
        with suppress(*_DAMAGED_METADATA_ERRORS):
            exif = Image.Image.getexif(image)  # PNG's override decodes the pixels.
        return _collect_blocks(exif, image.info.get("xmp") or image.info.get("XML:com.adobe.xmp"), image.size)


def _collect_blocks(exif: Image.Exif, packet: object, size_px: tuple[int, int]) -> MetadataBlocks:
    directories: list[dict[int, Any]] = [{}, {}, {}]
    for index, pointer in enumerate((None, ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)):
        with suppress(*_DAMAGED_METADATA_ERRORS):
            directories[index] = dict(exif.get_ifd(pointer) if pointer else exif)
    packet = packet[0] if isinstance(packet, tuple) and packet else packet
    packet = packet.encode() if isinstance(packet, str) else packet
    base_tags, exif_tags, gps_tags = directories
    return MetadataBlocks(base_tags, exif_tags, gps_tags, packet if isinstance(packet, bytes) else b"", size_px)


def _read_png_metadata(path: Path) -> dict[Any, Any]:
    """Read every metadata chunk. Pillow's header stops at the pixel data, which these chunks may follow."""
    with path.open("rb") as file:
        file.seek(8)
        stream = PngImagePlugin.PngStream(file)
        while (chunk := stream.read())[0] != b"IEND":
            chunk_type, offset, length = chunk
            if chunk_type in _PNG_METADATA_CHUNKS:
                stream.call(chunk_type, offset, length)
            file.seek(offset + length + 4)
        return stream.im_info
