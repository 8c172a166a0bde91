"""Phone and account numbers. Patterns only find runs of digits: libphonenumber and python-stdnum say what they are."""

import functools
import re
from collections.abc import Callable

import phonenumbers
from stdnum import iban, luhn
from stdnum.br import cpf
from stdnum.cn import ric
from stdnum.us import ssn

_GAP = r"(?: ?[/‐‑–-] ?|[.\s])?"
_RUN = re.compile(rf"(?<![A-Za-z0-9_])(?:\(?[+＋] ?|\()?\d(?:\)?{_GAP}\(?\d){{6,}}+(?:[Xx]\b)?")
_IBAN = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{2}\d\d(?=((?:[\s-]?[A-Za-z0-9]){11,30}))")
_SHORTEST_IBAN, _MOST_GROUPS = 15, 7
_PHONE_CUE = re.compile(
    r"(?i)(\b(call|text|dial|tel|tele(phone|fon|fono)|tél|phone|mobile|cell|fax|sms|whatsapp|wechat|contact|hotline)"
    r"( (me|us|on|at|no|number))*|(?<![a-z])(qq|[vw]x)|电话|手机|微信|热线|联系|[群薇微]|☎️?|📞)[号码\W]{0,4}$"
)
_ACCOUNT_CUE = re.compile(
    r"(?i)(\b(account|acct|a/c|routing|card|iban|konto|passport|ssn)( (no|nr|number|is))*|账号|卡号)\W{0,4}$"
)
_CUE_CHARACTERS = 30
_YEARS_DATES_AND_SUMS = re.compile(
    r"(19|20)\d\d(\D{1,3}(19|20)\d\d)+|(19|20)\d\d[./-]?[01]\d[./-]?[0-3]\d( \d\d?)?|"
    r"\d\d?[./-]\d\d?[./-]\d{4}( \d\d?)?|\d{1,3}([ .]?000)+"
)
# Without a country code or a leading 0, nearly any digits are a number somewhere. These countries' are looked for.
_WITHOUT_A_LEADING_ZERO = ("US", "CN", "IN", "BR", "RU", "MX", "ES", "IT", "PL", "PT", "CO")
_FEWEST_NATIONAL_DIGITS = 9
_WITH_EIGHT_DIGITS = ("DK", "NO", "SG", "HK")
# Models end in 0, and sizes that are listed start alike or nearly so.
_EIGHT_DIGITS = re.compile(r"[5689]\d\d[1-9][ -](?!19|20)\d{3}[1-9]|(\d)\d (?!\1)(\d)\d (?!\2)\d\d \d\d")
_NORTH_AMERICAN = re.compile(r"(1\W{0,2})?\(?[2-9]\d\d(\) ?|[.‐‑–-])\d{3}\W\d{4}|[2-9]\d\d[‐‑–-]\d\d(?!00)\d\d")


def without_phone_numbers(text: str) -> str:
    return _without_runs(text, _is_phone_number, _PHONE_CUE)


def without_account_numbers(text: str) -> str:
    """Removes IBANs, payment cards and national identity numbers."""
    for found in reversed(list(_IBAN.finditer(text))):
        ends = range(found.end(1), found.start() + _SHORTEST_IBAN - 1, -1)
        for end in ends:
            if iban.is_valid(text[found.start() : end], check_country=False):
                text = f"{text[: found.start()]} {text[end:]}"
                break
    return _without_runs(text, _is_account_number, _ACCOUNT_CUE)


def _without_runs(text: str, is_private: Callable[[str], bool], cue: re.Pattern[str]) -> str:
    def screened(run: re.Match[str]) -> str:
        is_announced = cue.search(text[max(run.start() - _CUE_CHARACTERS, 0) : run.start()])
        if is_announced and not _YEARS_DATES_AND_SUMS.fullmatch(run[0]):
            return " "
        return _without_groups(run[0], is_private)

    return _RUN.sub(screened, text)


def _without_groups(run: str, is_private: Callable[[str], bool]) -> str:
    """Removes the private numbers from a run of digits.

    Other numbers may stand beside a private one, so each stretch of the run is tried, the longest first.
    """
    groups, kept, start = run.split(), [], 0
    while start < len(groups):
        ends = range(min(start + _MOST_GROUPS, len(groups)), start, -1)
        end = next((end for end in ends if is_private(" ".join(groups[start:end]))), None)
        if end:
            kept.append("")
            start = end
        else:
            kept.append(groups[start])
            start += 1
    return run if all(kept) else f" {' '.join(kept)} "


def _is_account_number(number: str) -> bool:
    digits = re.sub(r"\D", "", number)
    is_card = re.fullmatch(r"[3-6]\d{14,15}|62\d{17}|[2-6]\d{3}([ -])\d{4,6}\1\d{4,5}(\1\d{4}(\1\d{3})?)?", number)
    return bool(
        (is_card and len(digits) >= 14 and luhn.is_valid(digits))
        or (re.fullmatch(r"\d{3}-\d\d-\d{4}", number) and ssn.is_valid(number))
        or (re.fullmatch(r"\d{3}\.\d{3}\.\d{3}-\d\d", number) and cpf.is_valid(number))
        or (re.fullmatch(r"\d{17}[\dXx]", number) and ric.calc_check_digit(number) == number[-1].upper())
    )


@functools.lru_cache(maxsize=10_000)
def _is_phone_number(written: str) -> bool:
    digits = phonenumbers.normalize_digits_only(written)
    if not 7 <= len(digits) <= 17 or _YEARS_DATES_AND_SUMS.fullmatch(written):
        return False
    if international := re.match(r"\(?([+＋]|00(?=[1-9]))", written):
        number = _parsed("+" + written[international.end() :], None)
        return bool(number and phonenumbers.is_possible_number(number))
    if _NORTH_AMERICAN.fullmatch(written):
        return True
    if _EIGHT_DIGITS.fullmatch(written):
        return any(_valid(digits, region) for region in _WITH_EIGHT_DIGITS)
    if len(digits) < _FEWEST_NATIONAL_DIGITS or re.fullmatch(r"\d+\.\d+", written):
        return False
    if digits[0] == "0":
        return any(_valid(digits, region) for region in _regions_that_dial_zero())
    numbers = filter(None, (_valid(digits, region) for region in _WITHOUT_A_LEADING_ZERO))
    return any(_is_grouped_as(written, number) for number in numbers)


def _is_grouped_as(written: str, number: phonenumbers.PhoneNumber) -> bool:
    """Whether it breaks only where its own country breaks it, which a list of sizes or models seldom does."""

    def breaks(text: str) -> set[int]:
        groups = re.findall(r"\d+", text)
        return {len("".join(groups[index:])) for index in range(1, len(groups))}

    if not breaks(written):
        return len(written) > _FEWEST_NATIONAL_DIGITS
    usual = breaks(phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL))
    is_in_threes = bool(re.fullmatch(r"[67]\d\d \d{3} \d{3}", written))  # mobiles in Spain and Poland
    return is_in_threes or (breaks(written) <= usual and not re.fullmatch(r"\d+[‐‑–-]\d+0", written))


def _valid(digits: str, region: str) -> phonenumbers.PhoneNumber | None:
    number = _parsed(digits, region)
    return number if number and phonenumbers.is_valid_number(number) else None


def _parsed(written: str, region: str | None) -> phonenumbers.PhoneNumber | None:
    try:
        return phonenumbers.parse(written, region)
    except phonenumbers.NumberParseException:
        return None


@functools.cache
def _regions_that_dial_zero() -> list[str]:
    regions = sorted(phonenumbers.SUPPORTED_REGIONS)
    return [region for region in regions if phonenumbers.ndd_prefix_for_region(region, True) == "0"]
