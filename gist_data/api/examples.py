"""A release's examples, and the score of one reply, for prompt optimisers and reward functions."""

import functools
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gist_data.config import validated
from gist_data.errors import GistError, suggest
from gist_data.evaluation.data.history import Event
from gist_data.evaluation.placeholders import checked_prompt
from gist_data.evaluation.settings import JUDGED, Settings
from gist_data.evaluation.tasks.interests.examples import Examples
from gist_data.release.read import Release

_SETTINGS = ("n", "protocol", "prompt", "event_template", "parser", "list_categories", "thresholds", "embedding_model")
_OPEN_AT_ONCE = 8


@dataclass(frozen=True)
class _Source:
    """What opens an example's release again, so that an example can be copied or sent to another process."""

    folder: Path
    content_id: str
    settings: Settings = field(compare=False)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)  # stands for the settings, which cannot be hashed


@dataclass(frozen=True)
class Example:
    id: str
    events: list[Event] = field(repr=False)
    prompt: str = field(repr=False)
    answer: str  # the text of a right reply
    _source: _Source = field(repr=False, compare=False)

    def prompt_from(self, template: str) -> str:
        """Returns what `evaluate --prompt` would send for this history, given that file's text."""
        return _opened(self._source).prompt(self.id, checked_prompt(template, "The template"))


def load(release: str | Path, split: str = "train", **settings: Any) -> list[Example]:
    """Returns a split's examples for the interests task, in the order in which `evaluate -n` takes them.

    `settings` are those of `evaluate` that shape a prompt or a score, such as `protocol` and `prompt`.
    """
    for name in settings.keys() - set(_SETTINGS):
        raise GistError(f"load does not take '{name}'. {suggest(name, _SETTINGS)}")
    if settings.get("protocol") == JUDGED:
        raise GistError("score works offline, and `judged` needs a judge. Tune under `evidence`, and then evaluate.")
    checked = validated(Settings, settings | {"split": split}, origin="load")
    folder = Path(release).resolve()
    paths = {"prompt": checked.prompt.resolve()} if checked.prompt else {}
    source = _Source(folder, Release.open(folder).content_id, checked.model_copy(update=paths))
    examples = _opened(source)
    return [
        Example(name, case.history.events(), examples.prompt(name), examples.right_reply(name), source)
        for name, case in examples.cases.items()
    ]


def score(example: Example, reply: Any) -> dict[str, Any]:
    """Marks a reply's text, or a function's answer, as `evaluate` does. Returns `score`, its parts and `feedback`."""
    if not isinstance(example, Example):
        raise GistError("score takes one of the examples that `load` gives, and then the reply.")
    return _opened(example._source).score(example.id, reply)


@functools.lru_cache(_OPEN_AT_ONCE)
def _opened(source: _Source) -> Examples:
    examples = Examples(source.folder, source.settings)
    if examples.content_id != source.content_id:
        raise GistError(f"{source.folder} is no longer the release that these examples came from. Load them again.")
    return examples
