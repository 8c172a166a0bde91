"""Splits a profile in English prose into names by rule, for a judge that cannot be asked to."""

import re

from gist_data.evaluation.denials import DENYING
from gist_data.evaluation.judges.base import Topics

_LIKING = (
    r"(?:likes?|loves?|enjoys?|follows?|watch(?:es)?|reads? about|prefers?|buys?|cares? about|into"
    r"|interested in|keen on|fond of|drawn to|passionate about|fan of|interest in|interests?(?: are| include|(?=:)))"
)
_VERB = re.compile(rf"\b(?:(?P<denying>{DENYING})|{_LIKING})(?![\w-])\s*:?", re.I)
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])[.!?](?:\s+|$)|[。！？\n]")
_TURN = re.compile(r"\b(?:but|though|although|however|while|whereas)\b", re.I)
_BULLET = re.compile(r"\s*[-*•]\s+")
_NUMBERING = re.compile(r"^ *\d+[.)] ", re.M)
_APOLOGY = re.compile(r"\b(?:sorry|I can(?:not|['’]t)|unable to)\b", re.I)
_FILLER = r"(?:and|or|nor|also|especially|mostly|mainly|really|clearly|strongly|too|as well|he|she|they|is|are|has|a)"
_EDGES = re.compile(rf"^(?:[\W_]*\b{_FILLER}(?![\w-]))*[\s,:*-]*|(?:\s+{_FILLER})*[\s,:*-]*$", re.I)
_NOTHING = re.compile(r"(?i)\W*(?:none|nothing(?: in particular)?|anything|(?:the|this) (?:user|person))?\W*")
_NO_INTERESTS = re.compile(r"(?i)\bno (?:\w+ )?interests?\b(?! in\b)")


def split_at_punctuation(prose: str) -> Topics | None:
    """What follows a verb of liking or of denying is a list of names. A bullet continues the list before it."""
    if _APOLOGY.search(prose):
        return None
    topics, is_denying = Topics([], []), False
    for sentence in _SENTENCE_END.split(_NUMBERING.sub("- ", prose)):
        if _NO_INTERESTS.search(sentence):
            continue
        is_denying = is_denying and bool(_BULLET.match(sentence))
        for index, clause in enumerate(_TURN.split(sentence)):
            verbs = list(_VERB.finditer(clause))
            if not verbs:
                is_negated = re.match(r"\s*not\b", clause) if index else None
                names = _names_in(clause[is_negated.end() :] if is_negated else clause)
                (topics.dislikes if is_denying or is_negated else topics.likes).extend(names)
            for verb, following in zip(verbs, [*verbs[1:], None], strict=False):
                is_denying = bool(verb["denying"])
                names = _names_in(clause[verb.end() : following.start() if following else None])
                (topics.dislikes if is_denying else topics.likes).extend(names)
    return topics if topics.likes or topics.dislikes or _NO_INTERESTS.search(prose) else None


def _names_in(listing: str) -> list[str]:
    """An "and" separates only the last two names, and none in a list with semicolons or bullets."""
    if re.search("[;；]", listing) or _BULLET.match(listing):
        parts = re.split("[;；]", listing)
    else:
        *parts, last = re.split("[,，、]", listing.rstrip(", "))
        parts += [last] if re.match(r"\s*(and|or)\b", last) else re.split(r"\s(?:and|or)\s", last, maxsplit=1)
    names = (_EDGES.sub("", part) for part in parts)
    return [name for name in names if not _NOTHING.fullmatch(name)]
