"""Removes contact details, markup and denied terms from item text before it is embedded, sent or released."""

import html
import re
from collections import Counter
from collections.abc import Sequence

from gist_data.text.scripts import is_chinese

_NOT_AFTER_WORD = r"(?<![A-Za-z0-9_])"
_GAP = r"(?: ?[/‐‑–-] ?|[.\s])?"  # between the digits of a phone number
_TOP_LEVEL = "com|net|org|edu|gov|info|io|co|me|tv|ly|gg|app|cn|uk|de|fr|ru|jp|br"
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"  # scripts whose words run on into an address
_IN_A_NAME = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff.+'’‘´`·%&=#*!$~-])"
_MAILBOX = rf'(?:(?<!{_IN_A_NAME}){_IN_A_NAME}++|"[^"]{{1,64}}")'
_LABEL = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff-])++"
_PATTERNS = {
    "html": re.compile(
        r"<(script|style)\b.*?(?:</\1\s*>|$)|<!--.*?(?:-->|$)|</?[a-z][^<>]*>|<[a-z]+\s+[\w-]+=[^<>]*$", re.I | re.S
    ),
    "email": re.compile(
        rf"{_MAILBOX}(?:@|＠|\s?[\[(]at[\])]\s?){_LABEL}(?:(?:\.|\s?[\[(]dot[\])]\s?){_LABEL})+"
        rf"|(?:(?<!{_IN_A_NAME}){_IN_A_NAME}++[{_UNSPACED}]{{0,12}}|[{_UNSPACED}]{{1,12}})[@＠][\w-]+(?:\.[A-Za-z0-9-]+)+"
    ),
    "url": re.compile(
        rf"(?i:https?://|ftp://|www\.)[!-~]+|(?<![A-Za-z0-9_.-])(?:[A-Za-z0-9-]+\.)+(?:{_TOP_LEVEL})(?![A-Za-z0-9])(?:/[!-~]*)?"
    ),
    "handle": re.compile(rf"{_NOT_AFTER_WORD}[@＠][\w.·-]*\w(?:\(O\w+\))?|\(O3x\w+\)|\(O\d+\)"),
    "phone": re.compile(
        rf"{_NOT_AFTER_WORD}\+?(?:(?:\d{{1,3}}{_GAP})?\(\d{{1,5}}\){_GAP}\d|\d{_GAP}\d)(?:{_GAP}\d){{5,}}"
    ),
}
_YEARS_DATES_AND_SUMS = re.compile(
    r"(19|20)\d\d(\D{1,3}(19|20)\d\d)+|(19|20)\d\d[./-]?[01]\d[./-]?[0-3]\d( \d\d?)?|"
    r"\d\d?[./-]\d\d?[./-]\d{4}( \d\d?)?|\d{1,3}([ .]000)+"
)
_INVISIBLE = re.compile(r"[\u200b\u2060\ufeff\u00ad\u202a-\u202e\u2066-\u2069]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Screen:
    """`removed` counts the texts from which each kind of thing was taken."""

    def __init__(self, deny: Sequence[str] = ()) -> None:
        self.removed: Counter[str] = Counter()
        self._patterns = dict(_PATTERNS)
        if terms := sorted((term for term in deny if term.strip()), key=len, reverse=True):
            self._patterns["denied_term"] = re.compile("|".join(map(_term_pattern, terms)), re.I)

    def __call__(self, text: str) -> str:
        text = _CONTROL.sub(" ", _INVISIBLE.sub("", html.unescape(html.unescape(text))))
        for kind, pattern in self._patterns.items():
            screened = pattern.sub(_unless_a_date if kind == "phone" else " ", text)
            if screened != text:
                self.removed[kind] += 1
            text = screened
        return " ".join(text.split())


def _unless_a_date(match: re.Match[str]) -> str:
    return match[0] if _YEARS_DATES_AND_SUMS.fullmatch(match[0]) else " "


def _term_pattern(term: str) -> str:
    """A whole word or hashtag in any case. Chinese has no word breaks to wait for."""
    words = r"[\s_-]*".join(map(re.escape, term.split()))
    return words if is_chinese(term) else rf"#?(?<![^\W\u3400-\u9fff]){words}(?![^\W\u3400-\u9fff])"
