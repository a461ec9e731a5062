"""Video frames for the threads of one worker, which share a sequential reader for each file."""

from collections import OrderedDict
from collections.abc import Container
from pathlib import Path
from threading import Lock

from roadsight.core.arrays import Pixels
from roadsight.core.concurrency import count_usable_cores
from roadsight.core.errors import InputError
from roadsight.io.video import VideoIndex, VideoReader, load_video_index

MAX_OPEN_VIDEO_COUNT = 2
MAX_CACHED_FRAME_COUNT = 10


class VideoDecoder:
    """Threads request frames slightly out of order, so the last few are cached. A backward seek costs far more."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._readers: OrderedDict[VideoIndex, VideoReader] = OrderedDict()
        self._frames: OrderedDict[tuple[VideoIndex, int], Pixels] = OrderedDict()
        self._capacity = min(count_usable_cores() + 2, MAX_CACHED_FRAME_COUNT)

    def decode(self, path: Path, frame_index: int, previous_indices: Container[int] = ()) -> Pixels:
        """The result is shared between threads, and must not be modified."""
        with self._lock:
            video = load_video_index(path)
            if frame_index >= len(video.timestamps_s):
                raise InputError(f"{path.name}: the video has no frame {frame_index}.")
            if (pixels := self._frames.get((video, frame_index))) is not None:
                return pixels
            frames = self._get_reader(video).read_frames(frame_index, previous_indices)
            self._frames.update(((video, index), pixels) for index, pixels in frames.items())
            while len(self._frames) > self._capacity:
                self._frames.popitem(last=False)
            return frames[frame_index]

    def _get_reader(self, video: VideoIndex) -> VideoReader:
        if video not in self._readers:
            self._readers[video] = VideoReader(video.path, video.timestamps_s)
        self._readers.move_to_end(video)
        if len(self._readers) > MAX_OPEN_VIDEO_COUNT:
            self._readers.popitem(last=False)[1].close()
        return self._readers[video]
