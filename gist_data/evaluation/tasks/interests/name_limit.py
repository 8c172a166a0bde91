"""How much of a name is read. Without a limit, pasting in the items' own text would pay."""

import re
import unicodedata
from functools import lru_cache

from gist_data.llm.text import encodable

MAX_NAME_WORDS = 5
_MAX_NAME_CHARACTERS = 80
REMEMBERED_NAMES = 4_096  # the same names come up in history after history
_LINKING_WORDS = {"a", "an", "and", "about", "for", "in", "of", "on", "s", "the", "to", "with"}
# In a script without spaces, each letter counts as part of a word.
_LETTERS_A_WORD = {"CJK": 2.4, **dict.fromkeys(("HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"), 5.0)}


@lru_cache(REMEMBERED_NAMES)
def tidied(name: str) -> str:
    return " ".join(encodable(unicodedata.normalize("NFKC", name[:1_000])).split())


def first_words(name: str) -> str:
    """Returns the name up to its fifth word. Linking words do not count."""
    name = tidied(name)
    return _up_to_the_limit(name, [(word.end(), 1) for word in re.finditer(r"[^\W_]+", name) if _counts(word[0])])


@lru_cache(REMEMBERED_NAMES)
def first_words_in_any_script(name: str) -> str:
    """Also cuts a script without spaces, and does not take a vowel mark for the end of a word."""
    name = tidied(name)
    ends: list[tuple[int, float]] = []
    spaced_letters = []
    for position, letter in enumerate(name):
        script = re.split("[ -]", unicodedata.name(letter, ""))[0]
        is_mark = unicodedata.category(letter).startswith("M")
        if script in _LETTERS_A_WORD:
            ends.append((position + 1, 0 if is_mark else 1 / _LETTERS_A_WORD[script]))
            spaced_letters.append(" ")
        else:
            spaced_letters.append("x" if is_mark else letter)
    ends += [(word.end(), 1) for word in re.finditer(r"[^\W_]+", "".join(spaced_letters)) if _counts(word[0])]
    return _up_to_the_limit(name, sorted(ends))


def _counts(word: str) -> bool:
    return word.casefold() not in _LINKING_WORDS


def _up_to_the_limit(name: str, ends: list[tuple[int, float]]) -> str:
    """`ends` has the place where each piece of the name ends, and how many words it counts for."""
    words, last_end = 0.0, 0
    for end, weight in ends:
        words += weight
        if words > MAX_NAME_WORDS + 1e-9:
            name = name[:last_end]
            break
        last_end = end
    return name[:_MAX_NAME_CHARACTERS]
