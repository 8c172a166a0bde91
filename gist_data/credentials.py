"""Keeps keys and passwords out of everything that is stored or shown."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

MASK = "[secret]"
_SECRET_NAME = re.compile(
    r"(key|token|secret|password|auth|authorization|cookie|credentials?|signature|\bsig|\bcode)$", re.I
)


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def public_url(url: str) -> str:
    """Returns the URL without its user, its password and any secret in its query."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return url
    names_a_container = scheme in ("abfs", "abfss", "az") and re.match(r"[\w$-]+@", rest)  # Azure's container@account
    address, _, query = (rest if names_a_container else re.sub(r"^[^/]*@", "", rest)).partition("?")
    public = "&".join(part for part in query.split("&") if not names_a_secret(part.partition("=")[0]))
    return f"{scheme}://{address}{'?' if public else ''}{public}"


def masked(document: Any) -> Any:
    """Returns a copy with MASK for each text that stands under a secret's name."""
    if isinstance(document, dict):
        return {
            name: MASK if isinstance(value, str) and names_a_secret(name) else masked(value)
            for name, value in document.items()
        }
    return list(map(masked, document)) if isinstance(document, list) else document


def secrets_in(document: Any) -> list[str]:
    """Returns the texts that `masked` hides."""
    if isinstance(document, dict):
        named = [value for name, value in document.items() if isinstance(value, str) and names_a_secret(name)]
        return named + secrets_in(list(document.values()))
    if isinstance(document, list):
        return [secret for part in document for secret in secrets_in(part)]
    return []


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Masks the secrets in a text, also where a server echoes them as JSON or in a URL."""
    spellings = set()
    for secret in filter(None, secrets):
        spellings |= {secret, quote(secret, safe=""), json.dumps(secret)[1:-1]}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, MASK)
    return text
