"""Street addresses with a house number, as English, German, Dutch, Romance languages and Chinese write them."""

import re

_NUMBER = r"\d{1,5}[A-Za-z]?(?:[-/]\d{1,4})?"
_NAME = r"(?:[A-ZÀ-Þ][\w'’.-]*|\d{1,3}(?:st|nd|rd|th))"
_STREETS = "Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Ln|Terrace|Crescent|Parkway|Pkwy"
_ALSO_WORDS = "Drive|Dr|Way|Court|Ct|Place|Pl|Square|Sq|Circle|Close|Highway|Hwy|Gardens"
_POSTCODE = r"(?:[A-Z]{2},? \d{5}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b"
_FLAT = r",? (?:(?i:apt|apartment|suite|ste|unit|flat|floor)\.? ?#?|#)\d\w{0,4}"
_TOWN = rf"(?:,? {_NAME}){{0,4}}?,? {_POSTCODE}"
_ENGLISH = re.compile(
    rf"(?<![\w$£€#.,/-])(?<!\d:)(?<!No\. )(?P<number>{_NUMBER}),? (?P<name>(?:[\w'’.-]+ ){{1,4}}?)"
    rf"(?P<kind>(?i:(?P<street>{_STREETS})|{_ALSO_WORDS}))\b"
    rf"(?: [NS][EW]\b)?(?P<rest>\.?(?:{_FLAT})?(?:{_TOWN})|\.?{_FLAT})?"
)
_NO_STREETS_NAME = re.compile(
    r"(?i)\b(a|an|the|of|on|in|at|to|for|and|or|with|from|by|off|after|near|is|are|was|best|top|ways?|things|wall|"
    r"wheel|hard|flash|\d*(gb|tb)|supreme|miles?|minutes?|hours?|days?|years?|straight|first|second|third)\b"
)
_ANNOUNCED = re.compile(r"(?i)(\b(at|address( is)?|(ship|send|mail|come|deliver)\w*( \w+)? to|visit)|📍)\W{0,3}$")
_ENDS_THERE = re.compile(r"\.?(\s*$|[,;:!?)]| [^A-Z]|(?<=\.) )")
_EUROPEAN_TOWN = rf"(?:,? \d{{4,5}}(?: ?[A-Z]{{2}})? {_NAME})?"
_PARTICLES = r"(?:(?:de|du|des|del|della|dei|di|da|do|das|dos|la|las|le|los) |[ld]['’])"
_OTHERS = re.compile(
    rf"\b(?:(?:[A-ZÄÖÜ][\w-]+(?:stra(?:ß|ss)e|str\.|gasse|weg|platz|allee|straat|gracht|laan|gatan|vägen|vej)"
    rf"|[A-ZÄÖÜ][\w-]+[ -](?:Stra(?:ß|ss)e|Str\.|Allee|Gasse|Platz|Weg)) ?\d{{1,3}}[a-z]?"
    rf"|{_NUMBER}(?: bis)?,? (?:(?i:rue|impasse|allée|chemin|quai)|avenue|boulevard|(?:Avenue|Boulevard)(?= d))"
    rf" {_PARTICLES}*{_NAME}(?: {_NAME})?"
    rf"|(?:Calle|Avenida|Carrer|Paseo|Rua|Via|Viale|Piazza|Corso) (?:{_PARTICLES}*{_NAME},? ){{1,3}}(?:n[º°o]\.? ?)?"
    rf"\d{{1,4}}(?<!20\d\d)(?<!19\d\d))\b{_EUROPEAN_TOWN}"
    r"|[\u4e00-\u9fff]{2,4}(?:路|街|大道|巷|胡同)\d{1,5}[号號](?!线)(?:\d{1,4}(?:[号號]楼|栋|单元|楼|室))*"
    r"|\b(?i:p\.? ?o\.? box) \d+"
)


def without_addresses(text: str) -> str:
    if not re.search(r"\d", text):
        return text
    kept, start, done = [], 0, 0
    while found := _ENGLISH.search(text, start):
        start = found.start("name")  # if this match is no address, one may still start inside it
        if _is_address(found):
            kept.append(text[done : found.start()])
            start = done = found.end()
    return _OTHERS.sub(" ", " ".join([*kept, text[done:]]))


def _is_address(found: re.Match[str]) -> bool:
    """Whether a match is really an address. '5 Best Road Trips' and 'a 4 Wheel Drive' only have the form of one."""
    before, after = found.string[: found.start()][-30:], found.string[found.end() :][:3]
    is_capitalised = all(re.fullmatch(_NAME, word) for word in found["name"].split())
    if found["rest"] and is_capitalised:
        return True
    if _NO_STREETS_NAME.search(found["name"]):
        return False
    if _ANNOUNCED.search(before):
        return is_capitalised or bool(found["street"])
    if not is_capitalised or found["kind"].islower():
        return False
    is_a_year = bool(re.fullmatch(r"(19|20)\d\d", found["number"]))
    ends_there = bool(_ENDS_THERE.match(after))
    if found["street"]:
        return ends_there or (len(found["number"]) >= 3 and not is_a_year)
    return ends_there and not is_a_year and (len(found["number"]) >= 2 or after.startswith(","))
