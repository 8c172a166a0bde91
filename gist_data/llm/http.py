"""One POST through OpenAI's client, with a deadline for the whole reply. Slow to import."""

import json
import time
from collections.abc import Iterator
from typing import Any

import httpx2
import openai

from gist_data.llm.failures import Failure
from gist_data.llm.target import Target

_LARGEST_REPLY = 64 << 20
_PLAIN_HEADERS = {"accept", "accept-encoding", "authorization", "content-length", "content-type", "host", "user-agent"}


class Client:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._timeout = target.endpoint.timeout
        # The client insists on a key. Local servers ignore a made-up one, but one with its own header may not.
        omitted = {"Authorization": openai.omit} if target.has_own_credentials and not target.key else {}
        self._options: Any = {"headers": {**omitted, **target.headers}, "params": target.query}
        self._client = openai.OpenAI(
            base_url=target.base_url,
            api_key=target.key or "none",
            timeout=self._timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(
                event_hooks={"request": [_note_start, self._keep_secrets], "response": [self._limit]}
            ),
        )

    def post(self, path: str, body: dict[str, Any]) -> Any:
        try:
            return json.loads(self._client.post(path, body=body, cast_to=httpx2.Response, options=self._options).text)
        except openai.APIStatusError as error:
            raise Failure("http", error.status_code, error.response.text, _retry_after(error.response)) from None
        except openai.APITimeoutError:
            raise Failure("timeout") from None
        except openai.APIConnectionError as error:
            raise error.__cause__ if isinstance(error.__cause__, Failure) else Failure("connection") from None
        except (ValueError, RecursionError):
            raise Failure("unreadable") from None

    def _keep_secrets(self, request: httpx2.Request) -> None:
        """Runs before each request, also one that follows a redirect."""
        if not _is_within(request.url, httpx2.URL(self._target.base_url)):
            raise Failure("redirect", body=str(request.url.copy_with(query=None, userinfo=b"")))
        if not self._target.is_openai_account:
            # OpenAI's client adds headers from OPENAI_ORG_ID and its like.
            for name in set(request.headers) - _PLAIN_HEADERS - set(map(str.lower, self._target.headers)):
                del request.headers[name]

    def _limit(self, response: httpx2.Response) -> None:
        response.stream = _Limited(response.stream, response.request.extensions["started"] + self._timeout)


class _Limited(httpx2.SyncByteStream):
    """The client's own timeout is for each read, which a server that drips never reaches."""

    def __init__(self, stream: Any, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("past the deadline")
            if (size := size + len(chunk)) > _LARGEST_REPLY:
                raise Failure("unreadable")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _is_within(url: httpx2.URL, base: httpx2.URL) -> bool:
    """On the same host and port. With the default port, HTTP may turn into HTTPS."""
    return (url.host, url.port) == (base.host, base.port) and url.scheme in (base.scheme, "https")


def _note_start(request: httpx2.Request) -> None:
    request.extensions["started"] = time.monotonic()


def _retry_after(response: httpx2.Response) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if (value := response.headers.get(name, "")).replace(".", "", 1).isdecimal():
            return float(value) * unit
    return None
