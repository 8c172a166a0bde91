"""What the name of an action or of a flag says. `init` guesses by it, and a build only refuses by it."""

import re
from collections.abc import Iterable
from enum import Enum, auto


class Meaning(Enum):
    NOISE = auto()  # no sign of what the user thinks of the item
    UNDO = auto()
    DISLIKE = auto()
    SKIP = auto()
    LIKE = auto()
    PROGRESS = auto()  # a step of a view that has begun
    FINISH = auto()
    VIEW = auto()


OPINIONS = {Meaning.LIKE, Meaning.DISLIKE, Meaning.SKIP, Meaning.FINISH, Meaning.UNDO}
_UNDONE = (
    "like|dislike|follow|subscribe?|save|fav|bookmark|star|heart|pin|vote|upvote|share|hid|block|rate|react|repost"
)
# Each must start a word. The first that matches wins, so that "dislike" is not taken for "like".
_WORDS = {
    Meaning.NOISE: r"ads?\b|advert|(pre|mid|post) ?roll|(re)?buffer|stall|quality|bitrate|volume|(un)?mute|"
    r"full ?screen|subtitle|caption|error|load|ready|log ?(in|out)|sign ?(in|out|up)|session(?! complet)|intro\b|"
    r"credits|recap|install|first (visit|open)|user engagement|identify|download (start|progress|fail)",
    Meaning.UNDO: rf"(un|de) ?({_UNDONE})|undo|remov|cancel|delet|retract|revok|revert|withdr|clear|refund|return|"
    r"off\b",
    Meaning.DISLIKE: r"dislik|report|hate|hid(e|den)|(not|un) ?interest|thumbs? ?down|down ?vote|vote down|block|"
    r"(show|see) (less|fewer)|(do not|don ?t) (like|recommend)|explicit ?negative",
    Meaning.SKIP: r"skip|swip|impression|shown|dismiss|abandon|bounce|next\b|fwd|implicit ?negative",
    Meaning.LIKE: r"lik(e|ing)|love|heart(ed)?\b|star(red)?\b|follow|subscri|save|share|fav|comment|forward|bookmark|"
    r"thumbs? ?up|up ?vote|vote up|purchas|buy|bought|order|transaction|checkout|(add ?(to)? ?)?(cart|basket)|"
    r"wish ?list|add(ed)? ?to|added|conver(t|sion)|repost|retweet|download|click|explicit ?positive",
    Meaning.PROGRESS: r"playing|progress|heartbeat|ping|tick|time ?update|quartile|midpoint|(10|25|50|75)\b|pause|"
    r"resum|seek|stop|interrupt|exit|clos(e|ing)|leave|quit",
    Meaning.FINISH: r"complet|finish|end(ed)?\b|(track)?done|long ?view|(9\d|100)\b|fully",
    Meaning.VIEW: r"(page|video|item|product)?view|pv\b|(re)?watch|(re)?play|read|listen|start|begin|open|visit|stream|"
    r"detail|implicit ?positive",
}
_NOISE_ALONE = r"\b(search|scroll|hover|notif|screen)"  # but a click on a search result is a click
_FILLER_WORDS = r"\b(video|item|post|content|product|track|user|from|to|the|a|add|added|un|de)\b"

_NO_PERSONS_CHOICE = (
    r"(ro)?bot|crawler|spider|automated|synthetic|test|qa|debug|internal|staff|employee|fraud|spam|fake|invalid|"
    r"suspicious|duplicate|dup|deleted|removed|undone|reverted|retracted|cancell?ed|refunded|ad|advert(isement)?|"
    r"sponsored|prefetch(ed)?|preload(ed)?|incognito|private"
)
_NO_PERSONS_ROW = r"(ro)?bot|crawler|spider|automated|synthetic|test|qa|staging|fraud|spam|invalid|duplicate|deleted?"
_ABOUT_THE_VIEW = r"\b((dis|un)?liked?|skip(ped)?|complet(ed?|ion)|rating|percent|pct|ratio|time on|action)\b|\bevent$"
_A_PERSONS_CHOICE = r"valid|human|organic"
_CONTEXT = (
    r"(subscrib|follow|view|buy|play|read|listen)ers?|following|member|verified|premium|paid|paying|subscription|trial|\w*able|"
    r"enabled|gift|account|before|new|first|returning|logged|signed|sso|mobile|desktop|tablet|ios|android|web|app|"
    r"wifi|cellular|offline|online|hd|full ?screen|muted?|sound|subtitles?|captions?|dark|shuffle|weekend|holiday|"
    r"live|gender|sex|male|female|variant|treatment|group|version|generation|experiment|bucket|rand(om)?|"
    r"source|referr?er|origin|surface|placement|channel|tab|profile|campaign|device|platform|os|browser|network|"
    r"country|region|city|locale|lang(uage)?|(time ?)?zone|quality|resolution|weekday|start reason|reason start|"
    r"(page|screen|feed|list)( (type|name))?$"
)


def words_of(name: str) -> str:
    """Splits a name into lower-case words, and drops RecBole's `:type`."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=\d)(?=[A-Za-z])", " ", re.sub(r":(float|token)\w*$", "", name))
    return " ".join(re.findall(r"[^\W_]+", apart.lower()))


def meaning_of(name: str) -> Meaning | None:
    words = words_of(name)
    found = next((meaning for meaning, pattern in _WORDS.items() if re.search(rf"\b(?:{pattern})", words)), None)
    if re.search(r"\b(not|no|non|auto)\b", words) and found is not Meaning.DISLIKE:
        return None
    if not found and re.search(_NOISE_ALONE, words):
        return Meaning.NOISE
    return found


def taken_back_by(undoing: str, actions: Iterable[str]) -> list[str]:
    """The actions that share a word with it: `like` for `unlike`, and `add_to_cart` for `remove_from_cart`."""
    rest = re.sub(rf"\b(un|de)(?={_UNDONE})", "", words_of(undoing))
    rest = re.sub(r"\b(refund|return)\w*", "purchase buy order transaction", rest)
    stems = [word[:4] for word in re.sub(_FILLER_WORDS, "", re.sub(r"from(?=\w)", " ", rest)).split()]
    if rest == "undo":
        return list(actions)
    wanted = Meaning.DISLIKE if re.search(rf"\b(?:{_WORDS[Meaning.DISLIKE]})", rest) else Meaning.LIKE
    return [
        action for action in actions if meaning_of(action) is wanted and any(stem in words_of(action) for stem in stems)
    ]


def marks_no_choice(flag: str) -> bool | None:
    """True where a row with this flag is no person's own choice, as a bot's is, and False where one without it is."""
    words = _of_the_column(flag)
    if re.search(rf"\b({_NO_PERSONS_CHOICE})\b", words) and not re.search(r"\b(not|non|free|block\w*|ab)\b", words):
        return True
    return False if re.search(rf"\b({_A_PERSONS_CHOICE})\b", words) else None


def says_no_person_chose(value: str) -> bool:
    """Whether a value marks a row as no person's, as `bot`, `staging` or a crawler's user agent does."""
    words = words_of(value)
    return bool(re.fullmatch(_NO_PERSONS_ROW, words) or re.search(r"(bot|crawler|spider) \d|headless", words))


def is_context(column: str) -> bool:
    """Whether it describes the user, the device, the place or the purchase, and not what the user did."""
    words = _of_the_column(column)
    is_about_the_view = marks_no_choice(column) is not None or re.search(_ABOUT_THE_VIEW, words)
    return not is_about_the_view and bool(re.search(rf"\b({_CONTEXT})\b|^user (is|has)", words))


def _of_the_column(column: str) -> str:
    return words_of(column.rpartition(".")[2])
