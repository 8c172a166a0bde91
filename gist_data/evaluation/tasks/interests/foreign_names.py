"""Finds answers whose names are not in English, where the embedding judge reads nothing else."""

import re
from collections import Counter

from gist_data.display.progress import warn
from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.language import is_in_another_script, language_of
from gist_data.evaluation.tasks.interests.answers import Answer, Answers
from gist_data.llm.text import quoted

_STRAY_SHARE = 0.1  # of names in another script, as a band's or a film's may be
_FIX = "ask for English, or use a multilingual --embedding-model or --judge MODEL"
_SAMPLED_TEXTS, _SAMPLED_NAMES = 2_000, 500


def without_foreign_names(answers: Answers, benchmark: Benchmark) -> Answers | None:
    """Returns the answers with errors in place of those that the judge would misread, or None if it can read them."""
    counts = Counter(name for answer in answers for name in _names_of(answer))
    foreign = set(filter(is_in_another_script, counts))
    if sum(counts[name] for name in foreign) <= _STRAY_SHARE * counts.total():
        return None
    if language_of(benchmark.catalogue) != "English":
        return None
    failure = RequestFailedError(
        f"names in another language, such as {quoted(min(foreign)[:40])}, where the judge reads only English ({_FIX})"
    )
    return [answer if foreign.isdisjoint(_names_of(answer)) else failure for answer in answers]


def warn_of_unknown_words(model: str, answers: Answers, benchmark: Benchmark) -> None:
    """In Latin letters, a name in another language cannot be told from a bad name. So these are scored."""
    catalogue = benchmark.catalogue
    texts = [
        *(catalogue.texts[item] for item in catalogue.reference[:_SAMPLED_TEXTS]),
        *benchmark.category_names.values(),
    ]
    known = " ".join(texts).casefold()

    def is_unknown(name: str) -> bool:
        words = re.findall(r"[^\W\d_]{4,}", name.casefold())
        return 2 * sum(word not in known for word in words) > len(words)

    names = [name for answer in answers for name in _names_of(answer)][:_SAMPLED_NAMES]
    unknown = list(filter(is_unknown, names))
    if 2 * len(unknown) > len(names) and language_of(catalogue) == "English":
        warn(
            f"Most names of {model}, such as {quoted(unknown[0][:40])}, have words that no item has. The judge reads "
            f"only English. If they are in another language, {_FIX}."
        )


def _names_of(answer: Answer | RequestFailedError) -> list[str]:
    if isinstance(answer, RequestFailedError):
        return []
    return [*(interest.name for interest in answer.interests), *answer.bare_names]
