"""The words and short phrases that say what a text is about, in spaced scripts and in Chinese."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from gist_data.text.scripts import is_chinese

_CLAUSE_BREAK = re.compile(r"[^\w\s'’-]+|\s-+\s|_")
_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_HASHTAG = re.compile(r"#\w+")
_CHINESE_TOPICAL_TAGS = ("n", "vn", "eng", "x")  # jieba's tags for nouns, verbal nouns and foreign words

# Words about the medium or the sentence, which name no topic anywhere. A platform's own go in taxonomy.stop_words.
_FILLER = """
fyp foryou viral trending follow like likes share subscribe video videos clip clips footage image images photo photos
picture shows showing shown appears seen person people someone man woman men women says said say new just best good
great make makes made year years day days week time today things thing know need way ways got gets going want did does
don't it's here's i'm i've you're what's that's won't can't isn't look looks big little old really
ii iii la le les el los las der das und et en du di da des il au aux
""".split()  # noqa: SIM905
_CHINESE_FILLER = """
视频 大家 一个 一下 一起 什么 怎么 这个 那个 这样 这么 我们 你们 他们 自己 就是 不是 没有 可以 知道 今天 真的 还是 喜欢
看看 看到 最后 谢谢 不要 如果 因为 所以 时候 觉得 这是 这种 一定 有没有 是不是 有点
""".split()  # noqa: SIM905


@functools.cache
def _stop_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset({*ENGLISH_STOP_WORDS, *_FILLER, *_CHINESE_FILLER} - {"fire"})


def _words(clause: str) -> list[str]:
    if not is_chinese(clause):
        return _WORD.findall(clause)
    import rjieba

    # Chinese has no short list of stop words, so all but nouns and foreign words are blanked.
    return [word if tag.startswith(_CHINESE_TOPICAL_TAGS) else "" for word, tag in rjieba.tag(clause) if word.strip()]


def _hashtag_as_words(hashtag: re.Match[str]) -> str:
    """Splits #IceHockey into its words. A hashtag that is a stop word becomes a break between clauses."""
    if hashtag[0][1:].lower() in _stop_words():
        return ","
    return _CAMEL_HUMP.sub(" ", hashtag[0])


@functools.lru_cache(maxsize=50_000)
def phrases(text: str) -> tuple[str, ...]:
    """Returns the text's distinct topical words and adjacent pairs of them, in lower case and in order."""
    text = _HASHTAG.sub(_hashtag_as_words, text)
    topical: list[str] = []
    for clause in _CLAUSE_BREAK.split(text.lower()):
        previous = ""
        for written in _words(clause):
            word = re.sub(r"['’]s$", "", written)
            is_stop_word = word in _stop_words() or written.replace("’", "'") in _stop_words()
            if len(word) < 2 or word[0].isdigit() or is_stop_word:
                previous = ""
                continue
            topical.append(word)
            if previous and previous != word:
                separator = "" if is_chinese(word) and is_chinese(previous) else " "
                topical.append(previous + separator + word)
            previous = word
    return tuple(dict.fromkeys(topical))


def overlap(first: str, second: str) -> bool:
    """Whether two phrases share a word or its stem, so that a name needs only one of them."""
    if is_chinese(first) or is_chinese(second):
        return bool(set(first) & set(second))
    return any(one.startswith(other) or other.startswith(one) for one in _stems(first) for other in _stems(second))


@functools.lru_cache(maxsize=50_000)
def _stems(phrase: str) -> list[str]:
    """Stems crudely. Short stems are padded, so that "wood" starts "woodworking" but "car" does not start "cartoon"."""
    return [re.sub(r"(?<=...)(ing|es|e|s)$", "", word)[:5].ljust(4) for word in phrase.split()]


def without_overlaps(ranked: Iterable[str], count: int) -> list[str]:
    chosen: list[str] = []
    for phrase in ranked:
        if len(chosen) == count:
            break
        if not any(overlap(phrase, other) for other in chosen):
            chosen.append(phrase)
    return chosen


class Vocabulary:
    """How common each phrase is in a body of texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._counts = Counter(phrase for text in texts for phrase in phrases(text))
        self._size = len(texts)

    def share(self, phrase: str) -> float:
        return (self._counts[phrase] + 1) / (self._size + 1)

    def distinctive(self, texts: Sequence[str], *, min_texts: int = 1) -> list[tuple[str, float]]:
        """Ranks phrases by how much more these texts use them than the body does: p log(p / q), best first."""
        counts = Counter(chain.from_iterable(map(phrases, texts)))
        weights = []
        for phrase, count in counts.items():
            if count >= min_texts:
                share = count / len(texts)
                weights.append((phrase, share * math.log(share / self.share(phrase))))
        return sorted(weights, key=lambda entry: (-entry[1], entry[0]))
