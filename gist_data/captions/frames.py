"""Evenly spaced frames of a video, as JPEG."""

import io

import av

from gist_data.errors import GistError
from gist_data.sources.locate import File

_LONGEST_SIDE = 512


class BrokenVideoError(GistError):
    pass


def sample_frames(file: File, count: int) -> list[bytes]:
    """Goes by the packets' own times, since webm and mkv may state neither a frame count nor a duration."""
    try:
        # Tags are not used, and old cameras write them in Latin-1.
        with file.open() as content, av.open(content, "r", metadata_errors="replace") as container:
            if not container.streams.video:
                raise BrokenVideoError("it has no video stream")
            stream = container.streams.video[0]
            times, starts = [], {}
            for packet in container.demux(stream):
                if packet.pts is not None:
                    times.append(packet.pts)
                    if packet.is_keyframe:
                        starts[packet.pts] = packet.pts if packet.dts is None else packet.dts
            times.sort()
            wanted = sorted({times[int((index + 0.5) * len(times) / count)] for index in range(count)} if times else ())
            frames = []
            for time in wanted:
                # A .ts file has no index, so a seek to the time itself lands after the keyframe that it needs.
                start = max((start for shown, start in starts.items() if shown <= time), default=time)
                container.seek(start, stream=stream)
                frame = next((frame for frame in container.decode(stream) if (frame.pts or 0) >= time), None)
                if frame is not None:
                    frames.append(_jpeg(frame))
    except (av.FFmpegError, OSError) as error:
        raise BrokenVideoError(f"it cannot be decoded ({error.strerror})") from None
    if not frames:
        raise BrokenVideoError("it has no frame that can be decoded")
    return frames


def _jpeg(frame: av.VideoFrame) -> bytes:
    image = frame.to_image().rotate(frame.rotation, expand=True)  # phones store upright video on its side
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
