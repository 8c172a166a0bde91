"""Reads a name that denies an interest, such as "not interested in chess", as a dislike of its subject."""

import re
from collections.abc import Iterable
from functools import lru_cache

_ADVERBS = r"(?:(?:really|very|much|at all|particularly|especially|that|too|seem to|appear to|be) )*"
_NOT = r"(?:not|never|no longer|(?:does|do|did|is|are|was)(?: not|n['’]?t))"
_LIKING = (
    r"(?:interested(?: at all)? in|into|keen on|fond of|an? (?:big )?fan of|likes?|enjoys?|loves?|wants?"
    r"|cares? (?:for|about)|watch(?:es)?|reads?|follows?|buys?|engages? with)"
)
# The words that stand before a denied subject.
DENYING = (
    rf"(?:{_NOT} {_ADVERBS}{_LIKING}|(?:no|little|low|zero|lacks?|lack of|lost) (?:\w+ )?interest (?:in|for)"
    r"|(?:un|dis)interest(?:ed)? in|dislik(?:es?|ed|ing)(?: (?:of|for))?|hates|avoids|skips|ignores|rejects|detests"
    r"|(?:averse|aversion|indifferent) to|(?:bored|put off) (?:by|with|of)|(?:tired|sick) of|can(?:['’]?t|not) stand"
    r"|(?:anything|everything) (?:but|except)|negative (?:about|on|towards?))"
)
_VERDICT = (
    rf"(?:{_NOT} {_ADVERBS}(?:interested|interesting|liked|wanted|an interest|of interest|a fan|for (?:me|them))"
    r"|no interest|(?:un|dis)interest(?:ed)?|disliked?|avoided|skipped|ignored|rejected|hated|hater)"
)
_LEAD = r"(?:(?:the|this|user|person|i|he|she|they|is|are|has|shows|strong(?:ly)?|clearly|really|mostly|always) )*"
_SUBJECT = r"(?P<subject>\w.*?)"
_CLEAR = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"{_LEAD}{DENYING}\b\W+{_SUBJECT}",
        rf"(?:{_VERDICT}|negative|avoid)\s*[:)\]–—]\W*{_SUBJECT}",
        rf"{_SUBJECT}\W+(?:is |are )?{_VERDICT}",
        rf"{_SUBJECT}\s*[(\[:–—]\s*(?:negative|no|not|avoid|avoids|dislikes)",
        # Spanish, Portuguese, French, German, Italian, Swedish and Russian
        r"(?:no (?:le|me) (?:gustan?|interesan?)|sin interés (?:en|por)|não gosta de|sem interesse (?:em|por)"
        r"|n['’]aime pas|pas intéressée? par|aucun intérêt pour|kein interesse (?:an|für)|mag keine?n?"
        r"|nicht interessiert an|non (?:gli |le |mi )?(?:piace|interessa)|inte intresserad av|gillar inte|ogillar"
        rf"|не (?:интересуется|интересует|любит|нравится|нравятся))\W+{_SUBJECT}",
        # Chinese, Japanese and Korean
        rf"(?:用户)?(?:不喜欢|不喜歡|不爱看|讨厌|討厭|不关注|不感兴趣)\W*{_SUBJECT}",
        rf"(?:用户)?[对對]?{_SUBJECT}\W*(?:不感[兴興]趣|[没沒]有?[兴興]趣|[にはが]*(?:興味[がは]?な[いし]|嫌い))",
        rf"{_SUBJECT}(?:에는?|[을를])? ?(?:관심이? ?없[음다]|싫어[함한]다?)",
    )
]
# These also open the names of real subjects, such as "No Man's Sky" and "hate crimes".
_DOUBTFUL = re.compile(
    rf"(?P<opening>(?:no|not|never|hate|avoid|avoiding) (?=(?P<next>\w+)))(?!crime|speech){_SUBJECT}", re.I
)
_LONGEST_READ = 200
_REMEMBERED_NAMES = 20_000


def denied_subject(name: str, texts: Iterable[str]) -> str | None:
    """Returns what the name denies, or None if it denies nothing.

    A doubtful opening is no denial where one of `texts`, the history's items, has the same two words.
    """
    subject, opening = _denial_in(name[:_LONGEST_READ])
    if opening and any(opening in text.casefold().replace("-", " ") for text in texts):
        return None
    return subject


@lru_cache(_REMEMBERED_NAMES)
def _denial_in(name: str) -> tuple[str | None, str | None]:
    """Returns the subject that it may deny, and its opening if that is doubtful."""
    name = " ".join(name.replace("_", " ").split()).strip("\"'“”()[].!。 ")
    for pattern in _CLEAR:
        if found := pattern.fullmatch(name):
            return found["subject"], None
    if found := _DOUBTFUL.fullmatch(name):
        return found["subject"], (found["opening"] + found["next"]).casefold()
    return None, None
