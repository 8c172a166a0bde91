"""API tokens, keys and passwords: by the prefix that their issuer gives them, by a label, or by being random."""

import itertools
import re

_ISSUED = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:[sprw]k[-_](?:live|test|proj|ant)|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm|pypi|shpat)"
    r"[-_][\w-]{12,}|sk-(?=[\w-]*\d|\w{20})[\w-]{16,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}(?:\.[\w-]+){1,2})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|$)",
    re.ASCII,
)
_LABELLED = re.compile(
    r"(?i)(?:(?:(?:api|access|secret)[ _-]?key|token|secret|password|passwd|pwd)[\"']?\s?[:=：]|密码[:：]?)\s?[\"']?"
    r"(?=[!-~]*\d)(?=[!-~]*[a-z])[!-~]{6,}|\bbearer (?=[!-~]*\d)[!-~]{16,}"
)
_LONG_WORD = re.compile(r"[A-Za-z0-9_+/-]{20,}={0,2}")
_PIECES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SHORTEST_RANDOM, _LONGEST_MEAN_PIECE = 16, 3


def without_tokens(text: str) -> str:
    text = _LABELLED.sub(" ", _ISSUED.sub(" ", text))
    return _LONG_WORD.sub(lambda word: " " if _is_random(word[0]) else word[0], text)


def _is_random(word: str) -> bool:
    """Whether a word looks random. Real words run together switch case and digits far less often."""
    if re.search(r"(?i)(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{24}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", word):
        return True
    parts = re.split(r"[_+/-]", word)
    if max(map(len, parts)) < _SHORTEST_RANDOM:
        return False
    pieces = list(itertools.chain.from_iterable(map(_PIECES.findall, parts)))
    return len("".join(pieces)) < _LONGEST_MEAN_PIECE * len(pieces)
