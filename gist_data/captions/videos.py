"""Captions a folder of videos with a vision model: a sentence for each frame, then a caption and hashtags."""

import base64
import contextlib
import json
import re
import threading
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from gist_data.captions.frames import BrokenVideoError, sample_frames
from gist_data.captions.hashtags import MAX_TAGS, as_hashtags
from gist_data.config import Captions
from gist_data.errors import GistError, RefusedError, RequestFailedError
from gist_data.llm.chat import Chat
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.failures import NoAnswerError
from gist_data.llm.reply import Reply
from gist_data.llm.text import quoted, without_reasoning
from gist_data.sources.locate import File, locate
from gist_data.sources.screening import Screen
from gist_data.storage.cache import Cache, user_cache
from gist_data.storage.files import write_text
from gist_data.text.phrases import phrases, without_overlaps

CAPTIONS_FORMAT = 1
_VIDEO_SUFFIXES = {
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".ts",
    ".flv",
    ".wmv",
    ".3gp",
    ".ogv",
}
_FRAME_PROMPT = "Describe what this image shows, in one sentence."
_GROUNDED_SHARE = 0.5  # of a summary's words, which must come from the frames' descriptions
_TOKENS_FOR_A_SENTENCE = 120
_TOKENS_FOR_REASONING = 4_000


@dataclass(frozen=True)
class CaptionRun:
    captioned: int
    broken: dict[str, str]  # the cause, by file name
    failed: dict[str, str]  # requests that the next run sends again
    requests: int


def find_videos(location: str) -> dict[str, File]:
    """Finds the videos, by id.

    An id is the file's name without its ending, or with it where two files would share one.
    """
    files = [
        file
        for file in locate(location, "The videos' path")
        if PurePosixPath(file.name).suffix.lower() in _VIDEO_SUFFIXES
    ]
    if not files:
        raise GistError(f"{location} holds no videos ({', '.join(sorted(_VIDEO_SUFFIXES))}). Check the path.")
    # macOS parts a name's accents from their letters, while a log has them composed.
    names = [PurePosixPath(unicodedata.normalize("NFC", file.name)) for file in files]
    stems = Counter(name.stem for name in names)
    videos: dict[str, File] = {}
    for name, file in zip(names, files, strict=True):
        video_id = name.stem if stems[name.stem] == 1 else name.name
        if video_id in videos:
            raise GistError(
                f"Two videos under {location} are named {file.name}. A name is the video's id, so rename one."
            )
        videos[video_id] = file
    return videos


def caption_videos(settings: Captions, output: Path) -> CaptionRun:
    """Writes a caption and hashtags for each video to `output`.

    Replies are cached by the frames' content, so a stopped run or a renamed video costs nothing again.
    """
    videos = find_videos(settings.videos)
    writer = _Writer(settings)
    screen = Screen()

    def caption(video_id: str) -> dict[str, Any] | BrokenVideoError:
        try:
            frames = sample_frames(videos[video_id], settings.frames)
        except BrokenVideoError as error:
            return error
        sentences = list(dict.fromkeys(screen(_describe(writer, frame)) for frame in frames))
        text = screen(_summarise(writer, sentences))
        counts = Counter(word for sentence in (text, *sentences) for word in _words(sentence))
        tags = as_hashtags(without_overlaps((phrase for phrase, _ in counts.most_common()), MAX_TAGS))
        return {"format_version": CAPTIONS_FORMAT, "video_id": video_id, "caption": text, "hashtags": tags}

    outcomes = run_concurrently(caption, list(videos), concurrency=settings.concurrency, label="Captioning")
    rows = [outcome for outcome in outcomes if isinstance(outcome, dict)]
    if rows:
        write_text(output, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))

    def causes(kind: type) -> dict[str, str]:
        return {
            file.name: str(outcome)
            for file, outcome in zip(videos.values(), outcomes, strict=True)
            if isinstance(outcome, kind)
        }

    left_out = causes(BrokenVideoError) | causes(RefusedError)
    failed = {name: cause for name, cause in causes(RequestFailedError).items() if name not in left_out}
    return CaptionRun(len(rows), left_out, failed, sum(chat.usage.requests for chat in writer.chats))


class _Writer:
    """Asks under a low cap, which stops a small model's rambling, and under a high one if the model reasons."""

    def __init__(self, settings: Captions) -> None:
        replies = Cache(user_cache() / "replies.db")

        def chat(cap: int, *, expects_answers: bool) -> Chat:
            endpoint = settings.model_copy(update={"max_tokens": cap})
            return Chat(endpoint, replies, max_tokens=cap, expects_answers=expects_answers)

        self.chats = [chat(settings.max_tokens or _TOKENS_FOR_REASONING, expects_answers=True)]
        if not settings.max_tokens:
            self.chats.insert(0, chat(_TOKENS_FOR_A_SENTENCE, expects_answers=False))
        self._reasons: bool | None = None  # not known until a reply is cut
        self._lock = threading.Lock()

    def ask(self, content: Any) -> str:
        brief, roomy = self.chats[0], self.chats[-1]
        if brief is roomy:
            return _sentences(roomy.ask(content))
        has_brief_reply = brief.has_reply(content)
        if has_brief_reply or not (self._reasons or roomy.has_reply(content)):
            with contextlib.suppress(NoAnswerError):
                reply = brief.ask_for_reply(content, read=lambda reply: reply)
                may_be_cut_reasoning = reply.is_cut_off and not _shows_reasoning(reply)
                if not (may_be_cut_reasoning and self._is_reasoning(content)):
                    return _sentences(reply.text)
        reply = roomy.ask_for_reply(content, read=lambda reply: reply)
        if _shows_reasoning(reply):
            self._reasons = True
        return _sentences(reply.text)

    def _is_reasoning(self, content: Any) -> bool:
        """Finds out, once, whether the model reasons.

        Reasoning that the chat template opens has no tag until its end, so only a whole reply shows it.
        """
        with self._lock:
            if self._reasons is None:
                self._reasons = self.chats[-1].ask_for_reply(content, read=_shows_reasoning)
            return bool(self._reasons)


def _shows_reasoning(reply: Reply) -> bool:
    return reply.has_reasoning_field or without_reasoning(reply.text) != reply.text.strip()


def _describe(writer: _Writer, frame: bytes) -> str:
    image = {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{base64.b64encode(frame).decode()}"}}
    return writer.ask([image, {"type": "text", "text": _FRAME_PROMPT}])


def _summarise(writer: _Writer, sentences: list[str]) -> str:
    """Sums up the frames' descriptions in one sentence.

    A small model may wander off, so a summary that leaves the frames' words gives way to the most typical frame.
    """
    if len(sentences) == 1:
        return sentences[0]
    seen = Counter(word for sentence in sentences for word in _words(sentence))
    summary = writer.ask(
        "These sentences describe frames of one video, in order:\n"
        + "\n".join(map(quoted, sentences))
        + "\nWrite one sentence that says what the video shows."
    )
    words = _words(summary)
    if len(words) > 1 and sum(word in seen for word in words) >= _GROUNDED_SHARE * len(words):
        return summary

    def shared_words(sentence: str) -> int:
        return sum(seen[word] - 1 for word in _words(sentence))

    return max(sentences, key=shared_words)


def _words(text: str) -> list[str]:
    return [phrase for phrase in phrases(text) if " " not in phrase]


def _sentences(reply: str) -> str:
    """The reply up to its last full stop, since the token limit may have cut it."""
    text = " ".join(without_reasoning(reply).split()).strip('"')
    if not text:
        raise NoAnswerError("a reply with no words")
    whole_sentences = re.match(r".*\.(?=\s|$)", text)
    return whole_sentences[0] if whole_sentences else text
