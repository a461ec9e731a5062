"""The clips have 120 frames of 64 x 48 px. The top half of each frame shows its index as 8 bits, lowest first."""

import random
import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import roadsight
from roadsight import InputError, Settings
from roadsight.io.image_metadata import read_frame_metadata
from roadsight.io.images import read_image
from roadsight.io.subtitles import read_subtitle_cues
from roadsight.io.video import VideoReader, load_video_index
from roadsight.pipeline.decoding import Decoder, list_frames

CLIPS = Path(__file__).parent / "clips"
START_TIME = datetime(2026, 5, 4, 10, tzinfo=UTC)
METRES_PER_DEGREE = 110_574


def read_frame_number(pixels):
    return sum(int(pixels[10, bit * 8 + 4, 0] > 128) << bit for bit in range(8))


def write_track(path, seconds, speed_m_per_s=10):
    points = "".join(
        f'<trkpt lat="{(1000 + second * speed_m_per_s) / METRES_PER_DEGREE}" lon="10">'
        f"<time>2026-05-04T10:{second // 60:02}:{second % 60:02}Z</time></trkpt>"
        for second in seconds
    )
    path.write_text(f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>")
    return path


def copy_clip(name, path):
    return Path(shutil.copy(CLIPS / name, path))


@pytest.mark.parametrize("name", ["h264_android.mp4", "h264_variable_rate.mp4", "h264.avi", "h265.mkv"])
def test_frames_are_read_by_index_in_any_order(name):
    video = load_video_index(CLIPS / name)
    reader, indices = VideoReader(video.path, video.timestamps_s), random.Random(0).sample(range(120), 15) + [0, 119]
    assert (len(video.timestamps_s), video.damage) == (120, None)
    assert [read_frame_number(reader.read_frame(index)) for index in indices] == indices


def test_a_rotation_tag_is_applied():
    video = load_video_index(CLIPS / "h265_rotated.mov")
    assert video.size_px == (64, 48)
    assert read_frame_number(np.rot90(VideoReader(video.path, video.timestamps_s).read_frame(77))) == 77


@pytest.mark.parametrize("name", ["h264_android.mp4", "h264_variable_rate.mp4", "h265.mkv", "h265_rotated.mov"])
def test_the_start_time_is_read_from_each_container(name):
    assert abs((load_video_index(CLIPS / name).start_time - START_TIME).total_seconds()) < 0.1


def test_frames_of_a_variable_rate_video_are_sampled_by_distance(tmp_path):
    video = copy_clip("h264_variable_rate.mp4", tmp_path / "drive.mp4")  # 30 frames a second for 2 s, and then 10.
    write_track(tmp_path / "DRIVE.GPX", range(10))
    sources = list_frames(video, Settings(frame_spacing_m=9.99), ())
    assert [source.frame_index for source in sources] == [0, 30, 60, 70, 80, 90, 100, 110]
    assert [source.record["chainage_m"] for source in sources] == pytest.approx(range(0, 80, 10), abs=0.1)


@pytest.mark.parametrize(("name", "start_time"), [("h264.avi", START_TIME), ("h265.mkv", None)])
def test_the_files_of_a_split_drive_continue_each_other(tmp_path, name, start_time):
    videos = [copy_clip(name, tmp_path / f"{index}{name}") for index in range(2)]
    write_track(tmp_path / "log.gpx", range(10))
    sources = list_frames(videos, Settings(frame_spacing_m=10, video_start_time=start_time), ())
    assert sources[-1].record["chainage_m"] == pytest.approx(70, abs=0.5)
    assert (sources[-1].embedded.time - START_TIME).total_seconds() == pytest.approx(7, abs=0.05)
    assert len({source.record["route"] for source in sources}) == 1


@pytest.mark.parametrize("name", ["h264_android.mp4", "h264.avi", "h265.mkv"])
def test_a_truncated_video_gives_its_readable_part_and_an_error(tmp_path, name):
    content = (CLIPS / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 9 // 10])
    *sources, last = list_frames(tmp_path / name, Settings(), ())
    decoder = Decoder(read_image, False)
    assert len(sources) >= 4
    assert [read_frame_number(decoder.decode(source)) for source in sources] == [s.frame_index for s in sources]
    with pytest.raises(InputError, match="truncated"):
        decoder.decode(last)


def test_a_video_is_read_on_both_sides_of_a_damaged_part(tmp_path):
    content = bytearray((CLIPS / "h264_android.mp4").read_bytes())
    content[-1800:-1300] = bytes(500)
    (tmp_path / "drive.mp4").write_bytes(content)
    *sources, last = list_frames(tmp_path / "drive.mp4", Settings(), ())
    assert "damaged" in last.error
    assert read_frame_number(Decoder(read_image, False).decode(sources[-1])) == 105


@pytest.mark.parametrize(("content", "cause"), [(b"", "is not an MP4"), (b"\0\0\1\0mdat....", "index is missing")])
def test_an_unreadable_video_names_the_cause(tmp_path, content, cause):
    (tmp_path / "drive.mp4").write_bytes(content)
    (source,) = list_frames(tmp_path / "drive.mp4", Settings(), ())
    with pytest.raises(InputError, match=cause):
        Decoder(read_image, False).decode(source)


def test_a_missing_time_a_distant_track_and_an_upward_camera_name_their_causes(tmp_path):
    track = write_track(tmp_path / "late.gpx", range(600, 610))
    with pytest.raises(InputError, match="no recording time.*video_start_time"):
        list_frames(CLIPS / "h264.avi", Settings(track=track), ())
    with pytest.raises(InputError, match="10:10:00.*does not cover.*10:00:00"):
        list_frames(CLIPS / "h265.mkv", Settings(track=track), ())
    with pytest.raises(InputError, match="does not see the road.*above the horizon"):
        list_frames(
            CLIPS / "h265.mkv", Settings(camera={"height_m": 1, "pitch_deg": -40, "horizontal_fov_deg": 60}), ()
        )


@pytest.mark.parametrize(
    "body",
    [
        "2026-05-04 12:00:01,250,000\n[iso : 100] [latitude : 59.5] [longtitude : -10.25] [altitude: 7]",
        "HOME(3.0,4.0) 2026.05.04 12:00:01\nGPS(-10.25,59.5,16) BAROMETER:1.9",
        "F/2.8, SS 30, GPS (-10.25, 59.5, 17), D 221.21m",
        "GPS(59.5,-10.25,0.0M) BAROMETER:0.3M",
    ],
)
def test_each_dji_subtitle_layout_gives_latitude_and_longitude(tmp_path, body):
    (tmp_path / "a.srt").write_text(
        f"1\n00:00:00,000 --> 00:00:01,000\nGPS(0,0,0)\n\n2\n00:01:01,500 --> 00:01:02,000\n{body}"
    )
    ((offset_s, _, *position),) = read_subtitle_cues(tmp_path / "a.srt")
    assert (offset_s, position) == (61.5, [59.5, -10.25])


def test_subtitles_position_a_video_that_has_no_time(tmp_path):
    video = copy_clip("h264.avi", tmp_path / "DJI_1.avi")
    cues = (
        f"00:00:0{s},000 --> 00:00:0{s + 1},000\nGPS (10, {1 + s * 10 / METRES_PER_DEGREE}, 9)\n\n" for s in range(5)
    )
    (tmp_path / "DJI_1.SRT").write_text("".join(cues))
    assert [source.frame_index for source in list_frames(video, Settings(frame_spacing_m=9.99), ())] == [0, 30, 60, 90]


@pytest.mark.parametrize(("pitch_deg", "expected_mm_per_px"), [(-89.9, pytest.approx(25)), (-60, None)])
def test_a_nadir_drone_photo_gets_its_scale_from_height_and_focal_length(tmp_path, pitch_deg, expected_mm_per_px):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 24  # 36 mm at 10 m covers 15 m.
    xmp = f'<d drone-dji:RelativeAltitude="+10.00" drone-dji:GimbalPitchDegree="{pitch_deg}"/>'.encode()
    Image.new("L", (600, 400)).save(tmp_path / "a.jpg", exif=exif, xmp=xmp)
    assert read_frame_metadata(tmp_path / "a.jpg").mm_per_px == expected_mm_per_px


def test_separate_drives_with_the_same_file_name_are_separate_routes(tmp_path):
    for directory, name in (("monday", "DJI_1"), ("tuesday", "DJI_1"), ("wednesday", "DJI_2")):
        (tmp_path / directory).mkdir()
        copy_clip("h264.avi", tmp_path / directory / f"{name}.avi")
        cues = (f"00:00:0{s},000 --> 00:00:0{s + 1},000\nGPS (10, {1 + s / 1e4}, 9)\n\n" for s in range(5))
        (tmp_path / directory / f"{name}.srt").write_text("".join(cues))
    routes = {source.record["route"] for source in list_frames(tmp_path, Settings(), ())}
    assert routes == {"monday/DJI_1.avi", "tuesday/DJI_1.avi", "DJI_2"}


def test_a_rerun_retains_the_results_of_a_video_whose_track_has_become_unusable(tmp_path):
    (videos := tmp_path / "videos").mkdir()
    for name in ("first", "second"):
        content = copy_clip("h264.avi", videos / f"{name}.avi").read_bytes()
        (videos / f"{name}.avi").write_bytes(content + name.encode())
    row_count = len(roadsight.inspect_pavement(videos, tmp_path / "run").rows)
    (videos / "second.gpx").write_text("<gpx>")
    (videos / "first.srt").write_text(
        "".join(f"00:00:0{s},000 --> 00:00:0{s + 1},000\nGPS (10, {1 + s / 1e4}, 9)\n\n" for s in range(5))
    )
    with pytest.raises(InputError, match=r"second\.gpx.*holds results for it"):
        roadsight.inspect_pavement(videos, tmp_path / "run")
    assert len(roadsight.open_survey(tmp_path / "run").rows) == row_count
