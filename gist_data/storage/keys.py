"""The project's secret key, from which all of a release's randomness derives."""

import hmac
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gist_data.errors import GistError

KEY_VARIABLE = "GIST_DATA_KEY"
MIN_KEY_CHARACTERS = 32
_FILE_PREFIX = "gist-key-1:"  # the key file's format version


@dataclass(frozen=True)
class Key:
    _secret: str = field(repr=False)

    def derive(self, *purpose: str) -> str:
        """Returns a secret for one purpose, which says nothing about the key or any other purpose."""
        return hmac.new(self._secret.encode(), "\0".join(purpose).encode(), "sha256").hexdigest()

    def rng(self, *purpose: str) -> np.random.Generator:
        return np.random.default_rng(int(self.derive(*purpose), 16))

    @property
    def user_secret(self) -> str:
        """It turns user ids into keyed numbers."""
        return self.derive("users")

    @property
    def id(self) -> str:
        return self.derive("key id")[:16]


def load_key(path: Path) -> Key:
    """Returns the key in the environment, or else the one in this file, which is made on first use."""
    if KEY_VARIABLE in os.environ:
        secret = os.environ[KEY_VARIABLE]
        origin = KEY_VARIABLE
    else:
        if not path.exists():
            _create(path)
        secret = path.read_text(encoding="utf-8")
        origin = str(path)
    secret = secret.strip().removeprefix(_FILE_PREFIX)
    if len(secret) < MIN_KEY_CHARACTERS:
        raise GistError(
            f"The key in {origin} has fewer than {MIN_KEY_CHARACTERS} characters. Make one with `openssl rand -hex 32`."
        )
    return Key(secret)


def _create(path: Path) -> None:
    """Writes a new key atomically, in a file that only its owner can ever read."""
    draft = path.with_suffix(".draft")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{_FILE_PREFIX}{secrets.token_hex(32)}\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
