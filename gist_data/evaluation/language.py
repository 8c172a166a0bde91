"""The language in which a model should name interests, which is the one that the judge can read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import Catalogue

_ENGLISH_ONLY_MODELS = ("all-minilm-", "all-mpnet-")
_LANGUAGES = {"CJK": "Chinese", "HANGUL": "Korean", "THAI": "Thai", "GREEK": "Greek", "HEBREW": "Hebrew"}
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 300, 200
_KANA_IN_JAPANESE = 0.1
_FORMAT_LINE = "Reply with JSON only"


def with_language(prompt: str, benchmark: Benchmark, *, of: str = "names") -> str:
    """Adds the line that names the language to a prompt of ours.

    An older release keeps the prompt that its baselines were scored with.
    """
    if not benchmark.prompt_names_language:
        return prompt
    return prompt.replace(_FORMAT_LINE, f"Write the {of} in {language_of(benchmark.catalogue)}.\n{_FORMAT_LINE}")


def without_language(prompt: str) -> str:
    return re.sub(rf"^Write the \w+ in .*\n(?={_FORMAT_LINE})", "", prompt, flags=re.M)


def language_of(catalogue: Catalogue) -> str:
    """Returns the items' language as a prompt names it.

    A script that several languages share does not tell which one it is.
    """
    letters = _letters_by_script(catalogue.texts[item] for item in catalogue.reference[:_SAMPLED_TEXTS])
    if letters["HIRAGANA"] + letters["KATAKANA"] > _KANA_IN_JAPANESE * letters.total():
        return "Japanese"
    script = max(letters, key=letters.__getitem__, default="LATIN")
    if script == "LATIN" and any(name in catalogue.embedder.name.lower() for name in _ENGLISH_ONLY_MODELS):
        return "English"
    return _LANGUAGES.get(script, "the language of the item texts")


def is_in_another_script(name: str) -> bool:
    """Says whether most of the name's letters are not Latin."""
    letters = _letters_by_script([name])
    return 2 * letters["LATIN"] < letters.total()


def _letters_by_script(texts: Iterable[str]) -> Counter[str]:
    letters = Counter("".join(unicodedata.normalize("NFKC", text[:_SAMPLED_CHARACTERS]) for text in texts))
    scripts: Counter[str] = Counter()
    for letter, count in letters.items():
        if letter.isalpha():
            script = unicodedata.name(letter, "").partition(" ")[0]
            scripts[script] += count * (3 if script in ("CJK", "HANGUL") else 1)  # one is a syllable or a word
    return scripts
