"""A model's claims about a history, and how they are read from replies and files."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.profilers.predictions import prediction_lines, read_id
from gist_data.llm.text import encodable, read_json_reply

MAX_NAME_WORDS = 5
_MAX_NAME_CHARACTERS = 80
_LINKING_WORDS = {"a", "an", "and", "about", "for", "in", "of", "on", "s", "the", "to", "with"}
_NAME_KEYS, _ID_KEYS = ("interest", "name", "interest_name", "tag"), ("item_ids", "object_ids", "ids", "items")
_LIST_KEY = re.compile("interest|tag|name|topic", re.I)


@dataclass(frozen=True)
class Interest:
    """A name of two to five words, and the ids of the items that support it."""

    name: str
    item_ids: Sequence[str]


@dataclass(frozen=True)
class Answer:
    interests: list[Interest]
    replies: int = 1
    unparsable_replies: int = 0
    bare_names: Sequence[str] = ()  # given as plain texts, with no citations
    raw_replies: Sequence[str] = ()

    def with_bare_names(self) -> "Answer":
        """As interests that cite nothing."""
        if not self.bare_names:
            return self
        interests = merged([*self.interests, *(Interest(name, []) for name in self.bare_names)])
        return Answer(interests, self.replies, raw_replies=self.raw_replies)

    @property
    def status(self) -> str:
        return "answered" if self.interests else "unparsable" if self.unparsable_replies else "empty"


Answers = list[Answer | RequestFailedError]


def names_in(answers: Answers) -> list[str]:
    return [interest.name for answer in answers if isinstance(answer, Answer) for interest in answer.interests]


def merged(interests: Iterable[Interest]) -> list[Interest]:
    """One interest a name, whatever its case and punctuation, in an order that the answer's own does not affect."""
    by_name: dict[str, tuple[str, set[str]]] = {}
    for interest in interests:
        name = _within_limit(interest.name)
        key = " ".join(re.findall(r"[^\W_]+", name.casefold())) or name
        spelling, ids = by_name.get(key, (name, set()))
        ids.update(interest.item_ids)
        by_name[key] = min(spelling, name), ids
    return [Interest(name, sorted(ids)) for _, (name, ids) in sorted(by_name.items())]


def read_replies(replies: Sequence[str]) -> Answer:
    """The answer for one history, from the replies for its chunks."""
    return replace(read_documents([read_json_reply(reply) for reply in replies]), raw_replies=replies)


def read_documents(documents: Sequence[Any]) -> Answer:
    """The answer for one history, from its parts."""
    documents = list(map(_plain, documents))
    read = list(map(read_interests, documents))
    return Answer(
        interests=merged(interest for part in read for interest in part or ()),
        replies=len(read),
        unparsable_replies=read.count(None),
        bare_names=[name for own in documents for name in _bare_names(own)],
    )


def read_interests(document: Any) -> list[Interest] | None:
    """The interests in a list or in an object around one; None when it is no answer at all."""
    if found := list(_interests_in(document, depth=0)):
        return found
    is_empty_answer = document in ([], ()) or (isinstance(document, Mapping) and list(document.values()) == [[]])
    return [] if is_empty_answer else None


def read_predictions(path: Path) -> dict[str, Answer]:
    """Several lines for one user are merged, as chunks are."""
    parts: dict[str, list[Any]] = {}
    for user, row in prediction_lines(path):
        if "interests" not in row and "tags" not in row:
            raise GistError(f'In {path}, the line for {user} has no "interests": [{{"interest", "item_ids"}}].')
        parts.setdefault(user, []).append(row["interests"] if "interests" in row else row["tags"])
    return {user: read_documents(own) for user, own in parts.items()}


def _plain(document: Any) -> Any:
    """A function may return any collection."""
    if isinstance(document, pd.DataFrame):
        return document.to_dict("records")
    return list(document) if isinstance(document, Iterator | Set | np.ndarray | pd.Series | pd.Index) else document


def _bare_names(document: Any) -> list[str]:
    """The texts in a list or in an object around one, or in one text with commas or line breaks between them."""
    if isinstance(document, Mapping):
        lists = (value for key, value in document.items() if _LIST_KEY.search(str(key)))
        document = next((value for value in lists if isinstance(value, list | tuple)), None)
    if isinstance(document, str):
        document = re.split(r"[,;\n]", document)
    if not isinstance(document, list | tuple):
        return []
    return [name for name in document if isinstance(name, str) and name.strip()]


def _interests_in(node: Any, depth: int) -> Iterator[Interest]:
    if isinstance(node, Interest):
        node = {"interest": node.name, "item_ids": node.item_ids}
    if isinstance(node, Mapping):
        fields = {str(key).strip().lower(): value for key, value in node.items()}
        name = next((fields[key] for key in _NAME_KEYS if isinstance(fields.get(key), str)), "")
        if name.strip() and "interests" not in fields:
            ids: Any = next((fields[key] for key in _ID_KEYS if key in fields), [])
            ids = ids.split(",") if isinstance(ids, str) else ids if isinstance(ids, Iterable) else [ids]
            yield Interest(name, [read_id(item) for item in ids if item is not None and item != ""])
            return
        node = list(node.values())
    if isinstance(node, list | tuple) and depth < 4:
        for child in node:
            yield from _interests_in(child, depth + 1)


def _within_limit(name: str) -> str:
    """Words past the fifth are not read, or pasting in the items' own text would pay."""
    name = " ".join(encodable(unicodedata.normalize("NFKC", name[:1_000])).split())
    words = [word for word in re.finditer(r"[^\W_]+", name) if word[0].casefold() not in _LINKING_WORDS]
    return (name[: words[MAX_NAME_WORDS - 1].end()] if len(words) > MAX_NAME_WORDS else name)[:_MAX_NAME_CHARACTERS]
