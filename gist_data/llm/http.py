"""One POST through OpenAI's client, within limits on its time and size. Slow to import.

Requests run on an event loop, because only there can one be cancelled at any point: at its deadline, or by Ctrl-C.
"""

import asyncio
import contextlib
import email.utils
import json
import os
import ssl
import time
from typing import Any

import httpx2
import openai

from gist_data.llm.concurrency import event_loop, result_of
from gist_data.llm.failures import Failure
from gist_data.llm.streams import joined_stream
from gist_data.llm.target import Target

_LARGEST_REPLY = 16 << 20  # bytes, unpacked
_MOST_REDIRECTS = 5
_PLAIN_HEADERS = {
    *("accept", "accept-encoding", "authorization", "connection", "content-length", "content-type"),
    *("cookie", "host", "user-agent"),
}


class Client:
    def __init__(self, target: Target) -> None:
        self._timeout = target.endpoint.timeout
        self._loop = event_loop(os.getpid())  # its connections belong to one loop
        # The client insists on a key. Local servers ignore a made-up one, but one with its own header may not.
        omitted = {"Authorization": openai.omit} if target.has_own_credentials and not target.key else {}
        self._options: Any = {"headers": {**omitted, **target.headers}, "params": target.query}
        self._client = openai.AsyncOpenAI(
            base_url=target.base_url,
            api_key=target.key or "none",
            timeout=None,  # its own is for each read, which a server that drips never reaches
            max_retries=0,
            http_client=_GuardedClient(target),
        )

    def post(self, path: str, body: dict[str, Any]) -> Any:
        text = result_of(asyncio.run_coroutine_threadsafe(self._post(path, body), self._loop))
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return joined_stream(text)

    async def _post(self, path: str, body: dict[str, Any]) -> str:
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._client.post(path, body=body, cast_to=httpx2.Response, options=self._options)
        except openai.APIStatusError as error:
            raise Failure("http", error.status_code, error.response.text, _retry_after(error.response)) from None
        except TimeoutError:
            raise Failure("timeout") from None
        except openai.APIConnectionError as error:
            raise _connection_failure(error) from None
        return response.text.removeprefix("\ufeff")


class _GuardedClient(httpx2.AsyncClient):
    """Sends nothing to another server than the target, and reads no more than a reply can be."""

    def __init__(self, target: Target) -> None:
        super().__init__(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100))
        self._target = target

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if not self._target.is_openai_account:
            # OpenAI's client adds headers from OPENAI_ORG_ID and its like.
            for name in set(request.headers) - _PLAIN_HEADERS - set(map(str.lower, self._target.headers)):
                del request.headers[name]
        options |= {"stream": True, "follow_redirects": False}
        for _ in range(_MOST_REDIRECTS):
            async with contextlib.aclosing(await super().send(request, **options)) as response:
                if response.next_request is None:
                    return await _read_within_limit(response)
            request = response.next_request
            if not _is_within(request.url, httpx2.URL(self._target.base_url)):
                break
        raise Failure("redirect", body=str(request.url.copy_with(query=None, userinfo=b"")))


async def _read_within_limit(response: httpx2.Response) -> httpx2.Response:
    if "," in response.headers.get("content-encoding", ""):  # each further packing multiplies the work by 1,000
        raise Failure("oversized")
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > _LARGEST_REPLY:
            raise Failure("oversized")
    headers = [(name, value) for name, value in response.headers.raw if name.lower() != b"content-encoding"]
    return httpx2.Response(response.status_code, headers=headers, content=bytes(content), request=response.request)


def _is_within(url: httpx2.URL, base: httpx2.URL) -> bool:
    """Says whether the URL is on the same host and port. With the default port, HTTP may turn into HTTPS."""
    return (url.host, url.port) == (base.host, base.port) and url.scheme in (base.scheme, "https")


def _connection_failure(error: BaseException | None) -> Failure:
    while error:
        if isinstance(error, Failure):
            return error
        if isinstance(error, ssl.SSLCertVerificationError):
            return Failure("certificate", body=error.verify_message or str(error))
        if type(error) is ssl.SSLError:
            return Failure("tls", body=str(error.reason))
        error = error.__cause__ or error.__context__
    return Failure("connection")


def _retry_after(response: httpx2.Response) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if (value := response.headers.get(name, "")).replace(".", "", 1).isdecimal():
            return float(value) * unit
    with contextlib.suppress(ValueError, OverflowError):
        return max(
            email.utils.parsedate_to_datetime(response.headers.get("retry-after", "")).timestamp() - time.time(), 0
        )
    return None
