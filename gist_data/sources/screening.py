"""Removes contact details, secrets, markup and denied terms from text before it is embedded, sent or released."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from gist_data.sources.details.addresses import without_addresses
from gist_data.sources.details.numbers import without_account_numbers, without_phone_numbers
from gist_data.sources.details.online import without_emails, without_handles, without_urls
from gist_data.sources.details.tokens import without_tokens
from gist_data.text.scripts import is_chinese

_MARKUP = re.compile(
    r"<(script|style)\b.*?(?:</\1\s*>|$)|<!--.*?(?:-->|$)|</?[a-z][^<>]*>|<[a-z]+\s+[\w-]+=[^<>]*$", re.I | re.S
)
_INVISIBLE = re.compile(r"[\u200b\u2060\ufeff\u00ad\u202a-\u202e\u2066-\u2069]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_REMOVERS: dict[str, Callable[[str], str]] = {
    "html": partial(_MARKUP.sub, " "),
    "email": without_emails,
    "url": without_urls,
    "handle": without_handles,
    "account_number": without_account_numbers,
    "token": without_tokens,
    "phone": without_phone_numbers,
    "address": without_addresses,
}
_NEVER_IN_A_NAME = ("html", "email", "denied_term")


class Screen:
    """Screens texts. `removed` counts the texts from which each kind of detail was taken."""

    def __init__(self, deny: Sequence[str] = ()) -> None:
        self.removed: Counter[str] = Counter()
        self._removers = dict(_REMOVERS)
        terms = sorted((term for term in deny if term.strip()), key=len, reverse=True)
        if terms:
            denied = re.compile("|".join(map(_term_pattern, terms)), re.I)
            self._removers["denied_term"] = partial(denied.sub, " ")

    def __call__(self, text: str) -> str:
        return self._without(self._removers, text)

    def name(self, value: str) -> str:
        """Screens a label or a segment. It is no free text, so a number or a domain in it is part of its name."""
        return self._without((kind for kind in self._removers if kind in _NEVER_IN_A_NAME), value)

    def _without(self, kinds: Iterable[str], text: str) -> str:
        text = _CONTROL.sub(" ", _INVISIBLE.sub("", html.unescape(html.unescape(text))))
        for kind in kinds:
            screened = self._removers[kind](text)
            if screened != text:
                self.removed[kind] += 1
            text = screened
        return " ".join(text.split())


def _term_pattern(term: str) -> str:
    """Makes a pattern for the term as a whole word or hashtag. Chinese has no word breaks, so it needs none."""
    words = r"[\s_-]*".join(map(re.escape, term.split()))
    return words if is_chinese(term) else rf"#?(?<![^\W\u3400-\u9fff]){words}(?![^\W\u3400-\u9fff])"
