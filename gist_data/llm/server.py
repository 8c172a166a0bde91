"""A model's server: it retries what may pass, and says of any other failure whether the run can go on."""

import random
import re
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gist_data.credentials import redacted
from gist_data.errors import CheckFailedError, GistError, RefusedError, RequestFailedError
from gist_data.llm.failures import Failure
from gist_data.llm.target import OPENAI_URL, Target
from gist_data.llm.text import encodable

if TYPE_CHECKING:
    from gist_data.llm.http import Client

_RETRIES = 4
_PAID_RETRIES = {"timeout": 1, "inside": 2}  # the server did the work, and may charge for each
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 120
_FAILURES_BEFORE_GIVING_UP = 20
_SHORTEST_SECRET, _LONGEST_DETAIL = 4, 300


class Server:
    def __init__(self, target: Target, *, overflow_fix: str) -> None:
        self.target = target
        self.overflow_fix = overflow_fix
        self.failures: list[str] = []
        self._lock = threading.Lock()
        self._client: Client | None = None
        self._has_answered = False
        self._failures_in_a_row = 0

    def post(self, path: str, body: dict[str, Any], *, pay: Callable[[Any], None] = lambda document: None) -> Any:
        """A reply with a choice, or a Failure for `explained`. `pay` gets each reply, or None on a timeout."""
        attempt = 0
        while True:
            try:
                document = self._connect().post(path, body)
                pay(document)
                if failure := Failure.inside(document):
                    raise failure
                self._has_answered, self._failures_in_a_row = True, 0
                return document
            except Failure as failure:
                if failure.kind == "timeout":
                    pay(None)
                if not failure.may_pass or attempt >= min(_RETRIES, _PAID_RETRIES.get(failure.kind, _RETRIES)):
                    raise
                backoff = _FIRST_WAIT * 2**attempt * random.uniform(0.75, 1)
                time.sleep(backoff if failure.retry_after is None else min(failure.retry_after, _LONGEST_WAIT))
                attempt += 1

    def explained(self, failure: Failure) -> GistError:
        """A RequestFailedError costs one request. Any other error stops the run."""
        target, status = self.target, failure.status
        url, model = target.public_url, target.endpoint.model
        secrets = [secret for secret in target.secrets if len(secret) >= _SHORTEST_SECRET]
        detail = encodable(" ".join(redacted(failure.detail, secrets).split())[:_LONGEST_DETAIL])
        if failure.is_filtered:
            self.failures.append(detail)
            return RefusedError(f"refused or filtered: {detail}")
        # The server's own words may quote part of the key.
        if failure.is_bad_key or (status == 403 and not self._has_answered):
            return GistError(f"{url} refused the API key (HTTP {status}). {target.key_fix}")
        if failure.kind == "redirect":
            return GistError(
                f"{url} redirects to {detail}, where no key or prompt is sent unasked. "
                "If you trust that server, give it as the base URL."
            )
        if failure.is_overflow:
            return GistError(f"A request is too long for the context of {model}. {self.overflow_fix} ({detail})")
        if failure.is_out_of_credit:
            return GistError(f"The account at {url} has no credit left. Add some and run the command again.")
        if failure.kind == "connection" and not self._has_answered:
            return GistError(f"Nothing answers at {url}. Check the base URL and the server.")
        is_about_the_model = re.search(
            r"model.{0,80}(not (found|exist)|invalid|unknown)|(invalid|unknown|valid) model", detail, re.I
        )
        if not self._has_answered and (status in (404, 405) or (status == 400 and is_about_the_model)):
            return GistError(
                f"{url} does not serve '{model}' (HTTP {status}: {detail}). "
                "Check the model's name, and that the base URL ends in /v1."
            )
        causes = {
            "http": f"HTTP {status}: {detail}",
            "inside": f"an error inside HTTP 200: {detail}",
            "timeout": f"no reply within {target.endpoint.timeout:g} s (raise the timeout)",
            "connection": "the connection broke",
            "unreadable": "a reply that is no chat completion (check the base URL)",
        }
        return self._counted(causes[failure.kind])

    def _counted(self, cause: str) -> GistError:
        with self._lock:
            self.failures.append(cause)
            self._failures_in_a_row += 1
            if self._failures_in_a_row < _FAILURES_BEFORE_GIVING_UP:
                return RequestFailedError(cause)
        return CheckFailedError(
            f"{_FAILURES_BEFORE_GIVING_UP} requests in a row to {self.target.public_url} failed, the last with "
            f"{cause}. The replies so far are stored: mend the server and run the command again."
        )

    def _connect(self) -> "Client":
        from gist_data.llm.http import Client

        target = self.target
        with self._lock:
            if self._client is None:
                if target.public_url == OPENAI_URL and not (target.key or target.has_own_credentials):
                    raise GistError(f"OpenAI needs a key. Set {target.key_variable}, or give your server's base URL.")
                self._client = Client(target)
            return self._client
