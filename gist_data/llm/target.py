"""Where a model's requests go and what goes with them, with the secrets kept apart from what may be recorded."""

import base64
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from gist_data.config import Endpoint
from gist_data.credentials import names_a_secret, public_url, secrets_in
from gist_data.errors import GistError
from gist_data.storage.files import digest, read_text

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_KEY_VARIABLE = "OPENAI_API_KEY"
KEY_OPTION = "--api-key-env (in a config, api_key_env)"
_SHORTEST_SECRET_IN_A_REPLY = 9
_DEFAULT_PORTS = {"http": 80, "https": 443}


def may_get_openai_key(base_url: str) -> bool:
    """Only OpenAI, with its regional hosts, and the server in OPENAI_BASE_URL do."""
    if not (address := _address(base_url)):
        return False
    scheme, host, port, _ = address
    is_openai = (scheme, port) == ("https", 443) and f".{host}".endswith(".api.openai.com")
    return is_openai or address == _address(os.environ.get("OPENAI_BASE_URL", ""))


def is_same_server(first_url: str, second_url: str) -> bool:
    return _address(first_url) == _address(second_url)


class Target:
    def __init__(self, endpoint: Endpoint, key_option: str = KEY_OPTION) -> None:
        """`key_option` is how the user names this endpoint's key, for messages."""
        self.endpoint = endpoint
        self.key_option = key_option
        if not _address(endpoint.base_url):
            raise GistError(
                "The base URL must start with http:// or https:// and a host, as http://localhost:8000/v1 does."
            )
        parts = urlsplit(endpoint.base_url.strip())
        self._parts = parts._replace(path=_base_path(parts.path), fragment="")
        self.base_url = self._parts._replace(query="").geturl()
        self.query = dict(parse_qsl(parts.query, keep_blank_values=True))
        self.public_url = public_url(self._parts.geturl())
        self.system = read_text(Path(endpoint.system)) if endpoint.system else None
        self.is_openai_account = may_get_openai_key(self.base_url)
        self.key_variable = endpoint.api_key_env or (OPENAI_KEY_VARIABLE if self.is_openai_account else None)

    @cached_property
    def key(self) -> str:
        if not self.key_variable:
            return ""
        key = _fit_for_a_header(os.environ.get(self.key_variable, ""), self.key_variable)
        if self.endpoint.api_key_env and not key:
            # A name in lower case may be a key that was pasted in.
            variable = self.key_variable if self.key_variable.isupper() else "the variable"
            raise GistError(f"{self.key_option} names {variable}, which is empty or not set. Set it to the key.")
        return key

    @property
    def key_fix(self) -> str:
        """What to do when the server refuses the key."""
        headers = " and the headers" if self.endpoint.headers else ""
        if self.key_variable:
            return f"Check {self.key_variable}{headers}, or name another variable with {self.key_option}."
        sent = "Check the credentials in the headers and the URL" if self.has_own_credentials else "No key was sent"
        return (
            f"{sent}: {OPENAI_KEY_VARIABLE} goes only to OpenAI and to OPENAI_BASE_URL. "
            f"Name the variable that holds this server's key with {self.key_option}."
        )

    @cached_property
    def headers(self) -> dict[str, str]:
        return {name: self._header(name) for name in self.endpoint.headers}

    @property
    def has_own_credentials(self) -> bool:
        return any(map(names_a_secret, [*self.endpoint.headers, *self.query]))

    @cached_property
    def additions(self) -> dict[str, Any]:
        """All that can change a reply, beyond the URL, the model and the prompt. A new credential cannot."""
        routing = {name.lower(): self._header(name) for name in self.endpoint.headers if not names_a_secret(name)}
        own = {
            "system": self.system,
            "extra_body": self.endpoint.extra_body,
            "headers": routing and digest(routing)[:6],
        }
        return {name: value for name, value in own.items() if value}

    @cached_property
    def secrets(self) -> list[str]:
        """Any header may hold one, whatever its name."""
        user, password = unquote(self._parts.username or ""), unquote(self._parts.password or "")
        in_url = (
            [password or user, base64.b64encode(f"{user}:{password}".encode()).decode()] if user or password else []
        )
        in_headers = [own for value in self.headers.values() for own in (value, value.rpartition(" ")[2])]
        return [self.key, *in_url, *in_headers, *secrets_in([self.query, self.endpoint.extra_body])]

    @cached_property
    def secrets_in_a_reply(self) -> list[str]:
        """Not what could be an id or a word of the answer, such as a header's `production`."""
        words = {value for name, value in self.headers.items() if value.isalpha() and not names_a_secret(name)}
        return [own for own in self.secrets if len(own) >= _SHORTEST_SECRET_IN_A_REPLY and own not in words]

    def _header(self, name: str) -> str:
        """${NAME} stands for a variable of the environment, so that a config need hold no secret."""
        if not re.fullmatch(r"[\w-]+", name, re.A):
            raise GistError("A header's name may hold only letters, digits, '-' and '_'. Check the headers.")

        def from_environment(found: re.Match[str]) -> str:
            if found[1] not in os.environ:
                raise GistError(f"The header {name} needs the variable {found[1]}. Set it.")
            return os.environ[found[1]]

        value = re.sub(r"\$\{(\w+)\}", from_environment, self.endpoint.headers[name].get_secret_value())
        return _fit_for_a_header(value, f"The header {name}")


def _address(url: str) -> tuple[str, str, int, str] | None:
    """The scheme, host, port and path, or None where it is no base URL. One host may serve many owners' paths."""
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or parts.port == 0:
            return None
    except ValueError:
        return None
    return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme], _base_path(parts.path)


def _base_path(path: str) -> str:
    return path.rstrip("/").removesuffix("/chat/completions")


def _fit_for_a_header(value: str, origin: str) -> str:
    if odd := re.search(r"[^ -~]", value := value.strip()):
        raise GistError(
            f"{origin} holds the character U+{ord(odd[0]):04X}, which HTTP cannot carry. Copy it again as plain text."
        )
    return value
