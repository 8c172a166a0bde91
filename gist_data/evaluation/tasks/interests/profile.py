"""An answer as it is marked: likes apart from dislikes, each under a name that is cut to its limit."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import History
from gist_data.evaluation.denials import denied_subject
from gist_data.evaluation.tasks.interests.answers import Interest, merged, name_key
from gist_data.evaluation.tasks.interests.name_limit import first_words, first_words_in_any_script, tidied

_SHOWN_CHARACTERS = 300


@dataclass(frozen=True)
class Profile:
    likes: list[Interest]
    dislikes: list[Interest]
    unread: list[Interest]  # past the most that are read
    cut_from: dict[str, str]  # what was written, by the name that it was cut to

    @property
    def names(self) -> list[str]:
        return [interest.name for interest in (*self.likes, *self.dislikes)]


class ProfileReader:
    """Unless it `is_revised`, it reads names as older releases were scored: a denial is a like.

    `listed_names` are read whole and never as denials, since the prompt offers them. `most` limits the likes, and
    apart from them the dislikes.
    """

    def __init__(self, *, is_revised: bool, listed_names: Collection[str] = (), most: int | None = None) -> None:
        self._is_revised = is_revised
        self._listed = {tidied(name).casefold() for name in listed_names}
        self._most = most

    @classmethod
    def of(cls, benchmark: Benchmark) -> "ProfileReader":
        return cls(is_revised=benchmark.is_revised, listed_names=benchmark.used_category_names)

    def read(self, stated: Sequence[Interest], history: History) -> Profile:
        if self._is_revised:
            stated = [self._without_denial(interest, history) for interest in stated]
        names = {interest.name: self._cut(interest.name) for interest in stated}
        likes, unread_likes = self._first([one for one in stated if one.liked], names.__getitem__)
        dislikes, unread_dislikes = self._first([one for one in stated if not one.liked], names.__getitem__)
        cut_from = {name_key(name): tidied(written) for written, name in names.items() if name != tidied(written)}
        return Profile(
            likes,
            dislikes,
            [*unread_likes, *unread_dislikes],
            {name: cut_from[key][:_SHOWN_CHARACTERS] for name in names.values() if (key := name_key(name)) in cut_from},
        )

    def _cut(self, name: str) -> str:
        if not self._is_revised:
            return first_words(name)
        return tidied(name) if self._is_listed(name) else first_words_in_any_script(name)

    def _is_listed(self, name: str) -> bool:
        return tidied(name).casefold() in self._listed

    def _without_denial(self, interest: Interest, history: History) -> Interest:
        if self._is_listed(interest.name):
            return interest
        subject = denied_subject(interest.name, (history.catalogue.texts[item] for item in history.items))
        return Interest(subject, interest.item_ids, liked=False) if subject else interest

    def _first(self, interests: list[Interest], cut: Callable[[str], str]) -> tuple[list[Interest], list[Interest]]:
        """Returns the merged interests that are read, and the rest."""
        keys = list(dict.fromkeys(name_key(cut(interest.name)) for interest in interests))
        read_keys = set(keys[: self._most])
        distinct = merged(interests, cut)
        return (
            [interest for interest in distinct if name_key(interest.name) in read_keys],
            [interest for interest in distinct if name_key(interest.name) not in read_keys],
        )
