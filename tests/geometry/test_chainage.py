import json

import nanoarrow
import numpy as np
import pyogrio.raw
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from roadsight.core.errors import InputError
from roadsight.geometry.chainage import CentreLines
from roadsight.geometry.routes import normalize_direction, normalize_route
from roadsight.io.centre_lines import Segment

EARTH = pyproj.Geod(ellps="WGS84")


def get_point(north_m, east_m=0):
    """Longitude and latitude at an offset from 50 N, 8 E."""
    return EARTH.fwd(*EARTH.fwd(8, 50, 0, north_m)[:2], 90, east_m)[:2]


def build_line(*north_m, east_m=0, measures=None):
    points = [get_point(distance_m, east_m) for distance_m in north_m]
    if measures is None:
        return shapely.LineString(points)
    vertices = ", ".join(f"{x} {y} {m}" for (x, y), m in zip(points, measures, strict=True))
    return shapely.from_wkt(f"LINESTRING M ({vertices})")


def read_lines(path, lines, **fields):
    types = dict.fromkeys(fields, nanoarrow.string()) | {"geometry": nanoarrow.binary()}
    values = [*([*map(str, column)] for column in fields.values()), [*shapely.to_wkb(lines, flavor="iso")]]
    children = [nanoarrow.c_array(*column) for column in zip(values, types.values(), strict=True)]
    batch = nanoarrow.c_array_from_buffers(nanoarrow.struct(types), len(lines), [None], children=children)
    geometry_type = "Measured LineString" if shapely.has_m(lines[0]) else "Unknown"
    stream = nanoarrow.ArrayStream(batch)
    pyogrio.raw.write_arrow(stream, path, geometry_name="geometry", geometry_type=geometry_type, crs="EPSG:4326")
    return CentreLines.read(path, {}, None)


def locate_point(lines, north_m, east_m=0, route=None, heading_deg=np.nan):
    position = np.array([get_point(north_m, east_m)[::-1]])
    [segment], [chainage_m], _ = lines.locate_positions(position, [route], np.array([heading_deg]))
    return segment and (segment.route, segment.segment_id, round(chainage_m, 1))


@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
@pytest.mark.parametrize("unit_m", [1, 1000, 1609.344, 0.3048])
def test_m_values_give_the_chainage_in_any_unit(tmp_path, suffix, unit_m):
    line = build_line(0, 500, 1000, measures=np.array([12_000, 12_500, 13_000]) / unit_m)
    lines = read_lines(tmp_path / f"a.{suffix}", [line], route=["A7"], segment_id=["007"])
    assert locate_point(lines, 340, 3) == ("A7", "007", 12_340)


@pytest.mark.parametrize(
    "measures, expected_m",
    [((2000, 1500, 1000), 1750), ((0, "NaN", 1040), 260), ((0, 0, 0), 250), ((0, 520, 1000), 260)],
)
def test_m_values_may_fall_be_missing_or_be_calibrated(tmp_path, measures, expected_m):
    lines = read_lines(tmp_path / "a.gpkg", [build_line(0, 500, 1000, measures=measures)], route=["A7"])
    assert locate_point(lines, 250)[2] == expected_m


@pytest.mark.parametrize("measures, cause", [((0, 1000, 400), "rise and fall"), ((0, 50, 100), "not distances")])
def test_m_values_that_are_no_chainage_are_refused(tmp_path, measures, cause):
    with pytest.raises(InputError, match=f"row 1.*{cause}"):
        read_lines(tmp_path / "a.gpkg", [build_line(0, 500, 1000, measures=measures)], route=["A7"])


def test_start_and_end_columns_calibrate_a_line(tmp_path):
    lines = read_lines(tmp_path / "a.gpkg", [build_line(0, 1000)], route=["A7"], start_m=[3020], end_m=[2000])
    assert locate_point(lines, 250)[2] == 2765


@pytest.mark.parametrize(
    "properties, measures",
    [
        ({"route": "A7", "start_km": 16.09344}, [[], []]),
        ({"ROUTE_ID": "A7", "BEGIN_POINT": 10, "END_POINT": 11}, [[], []]),
        ({"route": "A7"}, [[0, 10], [0, 11]]),
    ],
)
def test_geojson_chainage_may_be_in_other_columns_or_the_fourth_coordinate(tmp_path, properties, measures):
    coordinates = [[*get_point(north_m), *extra] for north_m, extra in zip((0, 1609.344), measures, strict=True)]
    feature = {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": "LineString", "coordinates": coordinates},
    }
    (tmp_path / "a.json").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    assert locate_point(CentreLines.read(tmp_path / "a.json", {}, None), 100) == ("A7", "1", 16_193.4)


def test_segments_without_chainage_are_joined_in_any_order_and_orientation(tmp_path):
    parts = [build_line(100, 300), build_line(450, 300), build_line(0, 100)]
    lines = read_lines(tmp_path / "a.geojson", parts, route=["A7", "A 7", "a7"], segment_id=["b", "c", "a"])
    limits = [
        (segment.segment_id, round(segment.start_m), round(segment.end_m)) for segment in lines.get_segments("A7")
    ]
    assert limits == [("a", 0, 100), ("b", 100, 300), ("c", 300, 450)]
    assert locate_point(lines, 310) == ("A7", "c", 310)
    positions = lines.get_segments("A-7")[2].extract_positions(320, 400)
    assert positions[:, ::-1] == pytest.approx(np.array([get_point(320), get_point(400)]), abs=1e-7)


def test_disconnected_lines_need_chainages_or_are_separate_routes(tmp_path):
    parts = [build_line(0, 100), build_line(200, 300)]
    with pytest.raises(InputError, match='route "A7".*start_m'):
        read_lines(tmp_path / "a.gpkg", parts, route=["A7", "A7"])
    assert locate_point(read_lines(tmp_path / "b.gpkg", parts, segment_id=["s1", "s2"]), 230) == ("s2", "s2", 30)


def test_a_crossing_road_never_gives_the_chainage(tmp_path):
    crossing = shapely.LineString([get_point(500, -200), get_point(500, 200)])
    lines = read_lines(tmp_path / "a.gpkg", [build_line(0, 1000), crossing], route=["A7", "B2"])
    assert locate_point(lines, 500, 6, route="A 7") == ("A7", "1", 500)
    assert locate_point(lines, 500, 6, heading_deg=182) == ("A7", "1", 500)
    assert locate_point(lines, 500, 6)[0] == "B2"
    assert locate_point(lines, 500, 6, route="C9") is None
    assert locate_point(lines, 500, 60, route="A7") is None


def test_heading_selects_the_carriageway(tmp_path):
    parts = [build_line(0, 1000), build_line(0, 1000, east_m=-12)]
    lines = read_lines(tmp_path / "a.gpkg", parts, route=["A7", "A7"], direction=["NB", "SB"], id=["n", "s"])
    assert locate_point(lines, 100, -8, "A7", heading_deg=0)[1] == "n"
    assert [segment.segment_id for segment in lines.get_segments("A7", "southbound")] == ["s"]


@settings(max_examples=30)
@given(st.floats(-75, 75), st.sampled_from([-100, 8, 179.99]), st.floats(0, 360), st.floats(0, 5000))
def test_position_and_chainage_are_inverse(latitude, longitude, heading_deg, chainage_m):
    end = EARTH.fwd(longitude, latitude, heading_deg, 5000)[1::-1]
    lines = CentreLines([Segment("1", "A7", np.array([(latitude, longitude), end]), np.array([0, 5000.0]))])
    positions = lines.segments[0].interpolate_positions(np.array([chainage_m]))
    assert lines.locate_positions(positions, ["A7"]).chainages_m[0] == pytest.approx(chainage_m, abs=0.05)


@pytest.mark.parametrize(
    "normalize, groups",
    [
        (normalize_route, [["A7", "A 7", "a-7", "Ａ７", "A007"], ["A70"], ["1-2", "1 / 2"], ["12"], ["A7-"], ["A7+"]]),
        (normalize_direction, [["North", "NB", "n", "north-bound", "N/B"], ["NE", "North East"], ["+"], ["-"], [""]]),
    ],
)
def test_spellings_of_one_name_share_a_key(normalize, groups):
    keys = [{normalize(text) for text in group} for group in groups]
    assert all(len(group) == 1 for group in keys)
    assert len(set.union(*keys)) == len(groups)
