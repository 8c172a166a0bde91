"""Evenly spaced frames of a video, as JPEG."""

import io

import av

from gist_data.errors import GistError
from gist_data.sources.locate import File

_LONGEST_SIDE = 512
_JPEG_QUALITY = 85


class BrokenVideoError(GistError):
    """A video from which no frame can be taken. Its text says why."""


def sample_frames(file: File, count: int) -> list[bytes]:
    """Takes up to `count` evenly spaced frames.

    It goes by the packets' times, since webm and mkv may state neither a frame count nor a duration.
    """
    try:
        # Tags are not used, and old cameras write them in Latin-1.
        with file.open() as content, av.open(content, "r", metadata_errors="replace") as container:
            if not container.streams.video:
                raise BrokenVideoError("it has no video stream")
            stream = container.streams.video[0]
            times, keyframes = _packet_times(container, stream)
            frames = []
            for time in _evenly_spaced(times, count):
                # A .ts file has no index, so a seek to the time itself lands after the keyframe that it needs.
                start = max((decoded for shown, decoded in keyframes.items() if shown <= time), default=time)
                container.seek(start, stream=stream)
                frame = next((frame for frame in container.decode(stream) if (frame.pts or 0) >= time), None)
                if frame is not None:
                    frames.append(_jpeg(frame))
    except (av.FFmpegError, OSError) as error:
        raise BrokenVideoError(f"it cannot be decoded ({error.strerror})") from None
    if not frames:
        raise BrokenVideoError("it has no frame that can be decoded")
    return frames


def _packet_times(container: av.container.InputContainer, stream: av.VideoStream) -> tuple[list[int], dict[int, int]]:
    """Returns the sorted times at which frames are shown, and each keyframe's decoding time by that time."""
    times, keyframes = [], {}
    for packet in container.demux(stream):
        if packet.pts is None:
            continue
        times.append(packet.pts)
        if packet.is_keyframe:
            keyframes[packet.pts] = packet.pts if packet.dts is None else packet.dts
    return sorted(times), keyframes


def _evenly_spaced(times: list[int], count: int) -> list[int]:
    if not times:
        return []
    return sorted({times[int((index + 0.5) * len(times) / count)] for index in range(count)})


def _jpeg(frame: av.VideoFrame) -> bytes:
    image = frame.to_image().rotate(frame.rotation, expand=True)  # phones store upright video on its side
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return buffer.getvalue()
