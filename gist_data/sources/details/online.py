"""E-mail addresses, handles, URLs and bare domains. The Public Suffix List says what ends a domain."""

import functools
import ipaddress
import re

from publicsuffixlist import PublicSuffixList

_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"  # scripts whose words run on into an address
_IN_A_NAME = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff.+'’‘´`·%&=#*!$~-])"
_MAILBOX = rf'(?:(?<!{_IN_A_NAME}){_IN_A_NAME}++|"[^"]{{1,64}}")'
_LABEL = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff-])++"
_DOT = r"(?:\.|\s?[\[(](?:dot|\.)[\])]\s?)"
_EMAIL = re.compile(
    rf"{_MAILBOX}(?:@|＠|\s?[\[(]at[\])]\s?){_LABEL}(?:{_DOT}{_LABEL})+"
    rf"|(?:(?<!{_IN_A_NAME}){_IN_A_NAME}++[{_UNSPACED}]{{0,12}}|[{_UNSPACED}]{{1,12}})[@＠][\w-]+(?:\.[A-Za-z0-9-]+)+"
)
_HANDLE = re.compile(r"(?<![A-Za-z0-9_])[@＠][\w.·-]*\w(?:\(O\w+\))?|\(O3x\w+\)|\(O\d+\)")
_URL = re.compile(r"(?i:https?://|ftp://|www\.)[!-~]+")
_MAY_HAVE_A_HOST = re.compile(r"\w\.\w|[\[(](?:dot|\.)[\])]")
_HOST = re.compile(
    rf"(?<![^\W{_UNSPACED}])(?<!-)(?P<host>{_LABEL}(?:{_DOT}{_LABEL}){{1,8}})(?P<path>(?::\d+)?(?:/[!-~]*)?)"
)
# Most endings are also words, which follow a full stop with no space in careless text. These count in any case.
_PLAIN_ENDINGS = ("com", "org", "net", "edu", "gov", "io", "dev", "app", "xyz", "tv", "uk", "cn")
_FILE_ENDINGS = ("py", "md", "zip", "mov")
_TECHNOLOGIES = ("asp.net", "vb.net", "ado.net")
_HIGHEST_VERSION_PART = 31


def without_emails(text: str) -> str:
    return _EMAIL.sub(" ", text) if re.search(r"[@＠]|[\[(]at[\])]", text) else text


def without_handles(text: str) -> str:
    return _HANDLE.sub(" ", text)


def without_urls(text: str) -> str:
    text = _URL.sub(" ", text)
    return _HOST.sub(_unless_no_host, text) if _MAY_HAVE_A_HOST.search(text) else text


def _unless_no_host(found: re.Match[str]) -> str:
    """Replaces a match that is a host. A sentence may run on after a domain, so each beginning is tried."""
    labels = re.split(_DOT, found["host"])
    if _is_ip_address(found["host"]) or _is_domain(labels, has_path=len(found["path"]) > 1):
        return " "
    for count in range(len(labels) - 1, 1, -1):
        if _is_domain(labels[:count], has_path=False):
            return " " + ".".join(labels[count:]) + found["path"]
    ending, dash, rest = labels[-1].partition("-")
    if dash and ending.lower() in _PLAIN_ENDINGS and _is_domain([*labels[:-1], ending], has_path=False):
        return " " + rest + found["path"]
    return found[0]


def _is_domain(labels: list[str], *, has_path: bool) -> bool:
    *_, name, ending = labels
    host = ".".join(labels).lower()
    if host in _TECHNOLOGIES or not _suffixes().publicsuffix(host):
        return False
    if ending.lower() in _PLAIN_ENDINGS:
        return ending.islower() or len(name) > 2
    is_a_name = len(name) > 2 and not name.isdigit() and ending not in _FILE_ENDINGS
    return (ending.islower() and (has_path or is_a_name)) or (is_a_name and has_path)


def _is_ip_address(host: str) -> bool:
    """Whether the host is an IPv4 address. Four small numbers are more likely a version."""
    try:
        address = ipaddress.IPv4Address(host)
    except ValueError:
        return False
    return max(address.packed) > _HIGHEST_VERSION_PART and not address.is_loopback


@functools.cache
def _suffixes() -> PublicSuffixList:
    """Loads the copy of the list that the package ships. Nothing is fetched."""
    return PublicSuffixList(accept_unknown=False, only_icann=True)
