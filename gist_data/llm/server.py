"""A model's server: it retries what may pass, and says of any other failure whether the run can go on."""

import random
import re
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from gist_data.credentials import MASK, redacted
from gist_data.display.progress import say
from gist_data.errors import CheckFailedError, GistError, RefusedError, RequestFailedError
from gist_data.llm.concurrency import pause
from gist_data.llm.failures import Failure
from gist_data.llm.target import OPENAI_URL, Target
from gist_data.llm.text import encodable

if TYPE_CHECKING:
    from gist_data.llm.http import Client

_RETRIES = 4
_RATE_LIMIT_RETRIES = 8  # their waits add up to over a minute, which is how long most limits last
_PAID_RETRIES = {"timeout": 1, "inside": 2}  # the server did the work, and may charge for each
_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT, _WAIT_WORTH_SAYING = 0.5, 30, 600, 10
FAILURES_BEFORE_GIVING_UP = 20
_SHORTEST_SECRET, _LONGEST_DETAIL = 4, 300
_PART_OF_A_KEY = re.compile(r"\bsk-[\w*.-]+|[\w-]*\*{3,}[\w-]*")
_UNKNOWN_MODEL = re.compile(r"model.{0,80}(not (found|exist)|invalid|unknown)|(invalid|unknown|valid) model", re.I)


class Response(NamedTuple):
    document: dict[str, Any]  # it has a choice
    seconds: float  # of the try that worked


class Server:
    def __init__(self, target: Target, *, overflow_fix: str) -> None:
        self.target = target
        self.overflow_fix = overflow_fix
        self.failures: list[str] = []
        self.has_answered = False
        self._lock = threading.Lock()
        self._client: Client | None = None
        self._failures_in_a_row = 0
        self._announced_until = 0.0

    def post(self, path: str, body: dict[str, Any], *, pay: Callable[[Any], None] = lambda document: None) -> Response:
        """Raises a Failure for `explained`. `pay` gets each reply, or None on a timeout."""
        client, retries = self._connect(), 0
        while True:
            try:
                started = time.monotonic()
                document = client.post(path, body)
                pay(document)
                if failure := Failure.inside(document):
                    raise failure
                self.has_answered, self._failures_in_a_row = True, 0
                return Response(document, time.monotonic() - started)
            except Failure as failure:
                if failure.kind == "timeout":
                    pay(None)
                if retries >= _retries_for(failure):
                    raise
                self._wait(failure, retries)
                retries += 1

    def explained(self, failure: Failure) -> GistError:
        """Turns a failure into an error for the user.

        A RequestFailedError costs one request, and any other stops the run.
        """
        detail = self.detail_of(failure)
        if failure.is_filtered:
            self.failures.append(detail)
            return RefusedError(f"refused or filtered: {detail}")
        if message := self._wrong_account(failure, detail) or self._wrong_address(failure, detail):
            return GistError(message)
        if failure.is_overflow:
            model = self.target.endpoint.model
            return GistError(f"A request is too long for the context of {model}. {self.overflow_fix} ({detail})")
        if failure.may_pass and failure.wait and failure.wait > _LONGEST_WAIT:
            return CheckFailedError(
                f"{self.target.public_url} asks for a wait of {failure.wait / 60:,.0f} minutes ({detail}). "
                "The replies so far are stored: run the command again then."
            )
        causes = {
            "http": f"HTTP {failure.status}: {detail}",
            "inside": f"an error inside HTTP 200: {detail}",
            "timeout": f"no reply within {self.target.endpoint.timeout:g} s (raise the timeout)",
            "unreadable": "a reply that is no chat completion (check the base URL)",
            "oversized": "a reply far larger than any answer (check the base URL)",
        }
        return self._counted(causes.get(failure.kind, "the connection broke"))

    def detail_of(self, failure: Failure) -> str:
        """Returns the server's own words on one line, without any secret."""
        secrets = [secret for secret in self.target.secrets if len(secret) >= _SHORTEST_SECRET]
        detail = " ".join(redacted(failure.detail, secrets).split())[:_LONGEST_DETAIL]
        return encodable(_PART_OF_A_KEY.sub(MASK, detail))

    def _wrong_account(self, failure: Failure, detail: str) -> str | None:
        url, model, status = self.target.public_url, self.target.endpoint.model, failure.status
        if failure.is_wrong_region:
            return (
                f"{url} does not serve your country or region (HTTP {status}: {detail}). "
                "Run from a place that it serves, or choose another provider."
            )
        if failure.is_bad_key:
            return f"{url} refused the API key (HTTP {status}). {self.target.key_fix}"
        if failure.is_out_of_credit or failure.may_be_out_of_credit:
            return f"The account at {url} has no credit left ({detail}). Add some and run the command again."
        if failure.is_forbidden_model:
            return (
                f"The account at {url} has no permission to use '{model}' (HTTP {status}: {detail}). "
                "Get access from the provider, or choose another model."
            )
        if failure.is_over_any_minutes_limit:
            return (
                f"One request takes more tokens than the account at {url} may use in a minute, so waiting does not "
                f"help. {self.overflow_fix} Or have the account's limit raised. ({detail})"
            )
        if status == 403 and not self.has_answered:
            fix = "Check the account's permissions." if self.target.key else self.target.key_fix
            return f"{url} denies access (HTTP 403: {detail}). {fix}"
        return None

    def _wrong_address(self, failure: Failure, detail: str) -> str | None:
        url, status = self.target.public_url, failure.status
        if failure.kind == "redirect":
            return (
                f"{url} redirects to {detail}, where no key or prompt is sent unasked. "
                "If you trust that server, give it as the base URL."
            )
        if failure.kind == "certificate":
            return (
                f"The TLS certificate of {url} is not trusted ({detail}). Check the host's name. "
                "If your own authority signed it, set SSL_CERT_FILE to that authority's certificate."
            )
        if self.has_answered:
            return None
        if failure.kind == "tls":
            return f"No TLS connection could be made to {url} ({detail}). If it serves plain HTTP, write http://."
        if failure.kind == "connection":
            return f"Nothing answers at {url}. Check the base URL and the server."
        if status in (404, 405) or (status == 400 and _UNKNOWN_MODEL.search(detail)):
            return (
                f"{url} does not serve '{self.target.endpoint.model}' (HTTP {status}: {detail}). "
                "Check the model's name, and that the base URL ends in /v1."
            )
        return None

    def _wait(self, failure: Failure, retries: int) -> None:
        backoff = min(_FIRST_WAIT * 2**retries, _LONGEST_BACKOFF) * random.uniform(0.75, 1)
        seconds = backoff if failure.wait is None else failure.wait
        if seconds >= _WAIT_WORTH_SAYING and time.monotonic() > self._announced_until:
            self._announced_until = time.monotonic() + seconds
            say(f"  {self.target.public_url} is busy (HTTP {failure.status}). Waiting {seconds:.0f} s.")
        pause(seconds)

    def _counted(self, cause: str) -> GistError:
        with self._lock:
            self.failures.append(cause)
            self._failures_in_a_row += 1
            if self._failures_in_a_row < FAILURES_BEFORE_GIVING_UP:
                return RequestFailedError(cause)
        return CheckFailedError(
            f"{FAILURES_BEFORE_GIVING_UP} requests in a row to {self.target.public_url} failed, the last with "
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


def _retries_for(failure: Failure) -> int:
    if not failure.may_pass or (failure.wait or 0) > _LONGEST_WAIT:
        return 0
    if failure.is_rate_limit:
        return _RATE_LIMIT_RETRIES
    return min(_RETRIES, _PAID_RETRIES.get(failure.kind, _RETRIES))
