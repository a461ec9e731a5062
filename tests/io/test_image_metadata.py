from datetime import UTC, datetime

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, PngImagePlugin
from PIL.TiffImagePlugin import IFDRational

from roadsight.io.image_metadata import read_frame_metadata

IMAGE = Image.new("RGB", (32, 32))
GPS = {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 15.0, 36.0)}
EXPECTED = {"time": datetime(2026, 7, 1, 10, 0, 5, 250_000), "latitude": -33.5, "longitude": pytest.approx(-70.26)}
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:dji="http://www.dji.com/drone-dji/1.0/" '
    'exif:DateTimeOriginal="2026-07-01T10:00:05.25" {}>{}</rdf:Description></rdf:RDF></x:xmpmeta>'
)
PACKETS = [
    XMP.format('exif:GPSLatitude="33,30.0S" exif:GPSLongitude="70,15.6W"', ""),
    XMP.format("", "<exif:GPSLatitude>33,30,0S</exif:GPSLatitude><exif:GPSLongitude>70,15,36W</exif:GPSLongitude>"),
    XMP.format('dji:GpsLatitude="-33.5" dji:GpsLongtitude="-70.26"', ""),
]


def read_metadata_values(path):
    metadata = read_frame_metadata(path)
    return {key: value for key in ("time", "latitude", "longitude", "flags") if (value := getattr(metadata, key))}


def write_exif(path, gps, capture_tags=None):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = gps
    exif[ExifTags.IFD.Exif] = capture_tags or {0x9003: "2026:07:01 10:00:05", 0x9291: "25"}
    IMAGE.save(path, exif=exif.tobytes())
    return path


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_exif_is_read_from_every_container(tmp_path, suffix):
    assert read_metadata_values(write_exif(tmp_path / f"a.{suffix}", GPS)) == EXPECTED


def test_png_exif_may_follow_the_pixel_data(tmp_path):
    content = (path := write_exif(tmp_path / "a.png", GPS)).read_bytes()
    exif_start, pixels_start = content.index(b"eXIf") - 4, content.index(b"IDAT") - 4
    path.write_bytes(
        content[:exif_start] + content[pixels_start:-12] + content[exif_start:pixels_start] + content[-12:]
    )
    assert read_metadata_values(path) == EXPECTED


@pytest.mark.parametrize("tags", [{1: "s", 3: "West"}, {2: (33.0, 30.0, IFDRational(0, 0))}, {4: (70.26, 0.0, 0.0)}])
def test_exif_is_read_as_cameras_write_it(tmp_path, tags):
    assert read_metadata_values(write_exif(tmp_path / "a.jpg", GPS | tags)) == EXPECTED


@pytest.mark.parametrize("packet", PACKETS, ids=["attributes", "elements", "drone"])
@pytest.mark.parametrize("container", ["jpg", "webp", "png", "tif", "a.xmp", "a.jpg.xmp"])
def test_xmp_is_read_from_every_container(tmp_path, packet, container):
    path = tmp_path / f"a.{'jpg' if container.endswith('xmp') else container}"
    if container.endswith("xmp"):
        IMAGE.save(path)
        (tmp_path / container).write_text(packet)
    else:
        (png_info := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", packet)
        IMAGE.save(path, xmp=packet.encode(), pnginfo=png_info, tiffinfo={700: packet.encode()})
    assert read_metadata_values(path) == EXPECTED


@pytest.mark.parametrize("is_bigtiff", [False, True])
def test_a_geotiff_gives_its_centre(tmp_path, is_bigtiff):
    # UTM zone 32 puts 9 E at x = 500,000, and 45 N at y = 4,982,950.4.
    tags = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 499_950, 4_982_970.4, 0))]
    tags.append((34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32632)))
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((40, 100)), extratags=tags, bigtiff=is_bigtiff)
    assert read_metadata_values(tmp_path / "a.tif") == pytest.approx({"latitude": 45, "longitude": 9}, abs=1e-6)


def test_the_tokyo_datum_is_converted(tmp_path):
    # In Tokyo, WGS 84 latitudes are about 12 arc seconds larger, and longitudes 12 arc seconds smaller.
    gps = {1: "N", 2: (35.0, 40.0, 0.0), 3: "E", 4: (139.0, 45.0, 0.0), 18: "TOKYO"}
    values = read_metadata_values(write_exif(tmp_path / "a.jpg", gps))
    expected = (35 + 40 / 60 + 12 / 3600, 139.75 - 12 / 3600)
    assert (values["latitude"], values["longitude"]) == pytest.approx(expected, abs=2e-4)


def test_gps_time_is_used_without_a_capture_time(tmp_path):
    path = write_exif(
        tmp_path / "a.jpg", GPS | {29: "2026:07:01", 7: (14.0, 0.0, 5.0)}, {0x9003: "0000:00:00 00:00:00"}
    )
    assert read_metadata_values(path)["time"] == datetime(2026, 7, 1, 14, 0, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "tags, cause",
    [
        ({9: "V"}, "no GPS fix"),
        ({2: (0.0, 0.0, 0.0), 4: (0.0, 0.0, 0.0)}, "no GPS fix"),
        ({1: ""}, "no hemisphere"),
        ({2: (95.0, 0.0, 0.0)}, "out of range"),
    ],
)
def test_a_dropped_position_has_a_reason(tmp_path, tags, cause):
    values = read_metadata_values(write_exif(tmp_path / "a.jpg", GPS | tags))
    assert "latitude" not in values
    assert cause in values["flags"][0].describe()
