"""A model's claims about a history, and how they are read from replies and files."""

import re
import reprlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.profilers.predictions import prediction_lines, read_id
from gist_data.evaluation.tasks.interests.name_limit import REMEMBERED_NAMES, first_words
from gist_data.llm.json_blocks import decoded, json_blocks
from gist_data.llm.text import encodable, last_answer, without_reasoning

_NAME_KEYS, _ID_KEYS = ("interest", "name", "interestname", "tag"), ("itemids", "objectids", "ids", "items")
_ANSWER_KEYS = ("finalinterests", "finalanswer", "final", "interests")  # beside these, other fields are remarks
_LIST_KEY = re.compile("interest|tag|name|topic|^likes$", re.I)
_DISLIKE_KEYS = ("dislikes", "disliked", "dislikedtopics", "disinterests", "notinterested", "notinterestedin")
_PROSE_KEYS = ("interests", "profile", "summary")


@dataclass(frozen=True)
class Interest:
    """A name of one to five words, and the ids of the items that support it. With `liked=False` it is a dislike."""

    name: str
    item_ids: Sequence[str] = ()
    liked: bool = True


@dataclass(frozen=True)
class Answer:
    stated: Sequence[Interest]  # likes and dislikes, as they were written and in their order
    replies: int = 1
    unparsable_replies: int = 0
    bare_names: Sequence[str] = ()  # given as plain texts, with no citations
    raw_replies: Sequence[str] = ()
    unreadable_reply: str | None = None  # the first
    prose: str | None = None  # where the answer is one text

    @cached_property
    def interests(self) -> list[Interest]:
        """Returns the likes, merged by name."""
        return merged(interest for interest in self.stated if interest.liked)

    def with_bare_names(self) -> "Answer":
        """Returns the answer with its bare names as interests that cite nothing."""
        if not self.bare_names:
            return self
        return Answer([*self.stated, *map(Interest, self.bare_names)], self.replies, raw_replies=self.raw_replies)

    @property
    def status(self) -> str:
        if any(interest.liked for interest in self.stated):
            return "answered"
        if self.unparsable_replies:
            return "unparsable"
        return "answered" if self.stated else "empty"


Answers = list[Answer | RequestFailedError]


def merged(interests: Iterable[Interest], cut: Callable[[str], str] = first_words) -> list[Interest]:
    """Returns one interest for each name, whatever its case and punctuation, in an order that is not the answer's."""
    by_name: dict[tuple[str, bool], tuple[str, set[str]]] = {}
    for interest in interests:
        name = cut(interest.name)
        key = name_key(name), interest.liked
        spelling, ids = by_name.get(key, (name, set()))
        ids.update(interest.item_ids)
        by_name[key] = min(spelling, name), ids
    return [Interest(name, sorted(ids), liked) for (_, liked), (name, ids) in sorted(by_name.items())]


@lru_cache(REMEMBERED_NAMES)
def name_key(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold())) or name


def read_replies(replies: Sequence[str], known_ids: Container[str] = ()) -> Answer:
    """Returns the answer for one history, from the replies for its chunks."""
    return read_documents(list(map(_answer_in, replies)), known_ids, raw_replies=replies)


def read_documents(documents: Sequence[Any], known_ids: Container[str] = (), raw_replies: Sequence[str] = ()) -> Answer:
    """Returns the answer for one history, from its parts."""
    documents = list(map(_plain, documents))
    read = [read_interests(document, known_ids) for document in documents]
    unreadable = None
    if None in read:
        first = read.index(None)
        unreadable = raw_replies[first] if raw_replies else reprlib.repr(documents[first])
    texts = [
        _prose_in(document, raw_replies[index] if raw_replies else "")
        for index, document in enumerate(documents)
        if not any(interest.liked for interest in read[index] or ())
    ]
    return Answer(
        stated=[interest for part in read for interest in part or ()],
        replies=len(read),
        unparsable_replies=read.count(None),
        bare_names=[name for document in documents for name in _bare_names(document)],
        raw_replies=raw_replies,
        unreadable_reply=unreadable,
        prose=encodable("\n".join(filter(None, texts))) or None,
    )


def read_interests(document: Any, known_ids: Container[str] = ()) -> list[Interest] | None:
    """Returns the interests in a list or in an object around one, or None if the document is no answer at all."""
    if found := list(_interests_in(document, known_ids, depth=0)):
        return found
    if isinstance(document, Mapping):
        fields = _without_dislikes(document)
        lists = [value for key, value in fields.items() if len(fields) == 1 or key == "interests"]
        return [] if list(map(decoded, lists)) == [[]] else None
    return [] if isinstance(document, list | tuple) and not document else None


def read_ids(value: Any, known_ids: Container[str]) -> list[str]:
    """Reads ids from a list, or from a text that holds one. A known id is never split, whatever it holds."""
    if isinstance(value, Mapping):
        return read_ids(next((value[key] for key in ("id", "item_id", "object_id") if key in value), None), known_ids)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [item_id for entry in value for item_id in read_ids(entry, known_ids)]
    if value is None or not (text := read_id(value)):
        return []
    if text in known_ids:
        return [text]
    if isinstance(listed := decoded(text), list):
        return read_ids(listed, known_ids)
    if len(parts := re.split(r"[,;，、\n]", text)) > 1:
        return read_ids(parts, known_ids)
    words = [word for word in re.split(r"""[\s|"'\[\](){}]+""", text) if word not in ("", "and", "&")]
    return words if any(word in known_ids for word in words) else [text]


def read_predictions(path: Path, known_ids: Container[str]) -> dict[str, Answer]:
    """Several lines for one user are merged, as chunks are. A user with a null or blank line has no answer."""
    parts: dict[str, list[Any]] = {}
    for user, row in prediction_lines(path):
        field = next((field for field in ("interests", "tags", "profile") if field in row), None)
        if field is None:
            raise GistError(f'In {path}, the line for {user} has no "interests": [{{"interest", "item_ids"}}].')
        document = row[field]
        if row.get("dislikes") and document not in (None, ""):
            document = {"interests": document, "dislikes": row["dislikes"]}
        parts.setdefault(user, []).append(document)
    return {
        user: read_documents(documents, known_ids)
        for user, documents in parts.items()
        if None not in documents and "" not in documents
    }


def _answer_in(reply: str) -> Any:
    """Returns the last complete answer. Where there are only single interests, as in JSON Lines, it is all of them."""
    blocks = json_blocks(without_reasoning(reply))
    last = last_answer(blocks, _is_whole_answer)
    singles = [block.value for block in blocks if _name_in(block.value)]
    if singles and not (last and _is_whole_answer(last.value)):
        return singles
    return last.value if last else None


def _is_whole_answer(value: Any) -> bool:
    """Tells a whole answer from a single interest, from dislikes alone, and from a list of ids in the remarks."""
    has_a_like = any(interest.liked for interest in read_interests(value) or ())
    if isinstance(value, list):
        return has_a_like
    return not _name_in(value) and ("interests" in value or has_a_like or bool(_bare_names(value)))


def _plain(document: Any) -> Any:
    """Turns any collection that a function may return into a list. A blank text is an empty one."""
    if isinstance(document, str) and not document.strip():
        return []
    if isinstance(document, pd.DataFrame):
        return document.to_dict("records")
    if isinstance(document, Iterator | Set | np.ndarray | pd.Series | pd.Index):
        return list(document)
    return document


def _prose_in(document: Any, reply: str) -> str:
    """Returns the text that stands in place of a list of interests, or nothing."""
    if isinstance(document, Mapping):
        document = next((document[key] for key in _PROSE_KEYS if key in document), None)
    elif reply and read_interests(document) is None and not _bare_names(document):
        document = without_reasoning(reply)
    is_text = isinstance(document, str) and not document.lstrip().startswith(("{", "[", "```json"))
    return document.strip() if is_text else ""


def _bare_names(document: Any) -> list[str]:
    """Returns the texts in a list, in an object around one, or in one text with commas or line breaks between them."""
    if isinstance(document, Mapping):
        lists = (decoded(value) for key, value in _without_dislikes(document).items() if _LIST_KEY.search(str(key)))
        document = next((value for value in lists if isinstance(value, list | tuple)), document.get("interests"))
    document = decoded(document)
    if isinstance(document, str):
        document = re.split(r"[,;\n]", document)
    if not isinstance(document, list | tuple):
        return []
    return [name for name in document if isinstance(name, str) and name.strip()]


def _interests_in(node: Any, known_ids: Container[str], depth: int) -> Iterator[Interest]:
    if isinstance(node, Interest):
        node = {"interest": node.name, "item_ids": node.item_ids, "liked": node.liked}
    node = decoded(node)
    if name := _name_in(node):
        fields = _fields(node)
        item_ids = read_ids(next((fields[key] for key in _ID_KEYS if key in fields), []), known_ids)
        yield Interest(name, item_ids, liked=str(fields.get("liked")).lower() not in ("false", "no", "0"))
    elif isinstance(node, Mapping | list | tuple) and depth < 4:
        for child in _parts_with_interests(_without_dislikes(node)) if isinstance(node, Mapping) else node:
            yield from _interests_in(child, known_ids, depth + 1)
        if isinstance(node, Mapping):
            for listed in (value for key, value in _fields(node).items() if key in _DISLIKE_KEYS):
                for dislike in [*_interests_in(listed, known_ids, depth + 1), *map(Interest, _bare_names(listed))]:
                    yield Interest(dislike.name, dislike.item_ids, liked=False)


def _without_dislikes(node: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in node.items() if _plain_key(key) not in _DISLIKE_KEYS}


def _parts_with_interests(node: Mapping[Any, Any]) -> Iterable[Any]:
    """A model may list its draft, or the topics that it rejects, beside its answer."""
    fields = _fields(node)
    for key in _ANSWER_KEYS:
        answer = decoded(fields.get(key))
        if isinstance(answer, Mapping | list | tuple):
            return [answer]
    return node.values()


def _name_in(node: Any) -> str | None:
    """Returns the interest's name if the node is one interest, and otherwise None."""
    if not isinstance(node, Mapping) or "interests" in (fields := _fields(node)):
        return None
    name = next((fields[key] for key in _NAME_KEYS if isinstance(fields.get(key), str)), "")
    return name if name.strip() else None


def _fields(node: Mapping[Any, Any]) -> dict[str, Any]:
    """Returns the fields under keys in which item_ids, itemIds and "Item IDs" are the same."""
    return {_plain_key(key): value for key, value in node.items()}


def _plain_key(key: Any) -> str:
    return re.sub(r"[\W_]", "", str(key).lower())
