"""Each provider's way of failing, in the form in which it sends it."""

import datetime
import gzip
import json
import ssl
import time
import tracemalloc

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gist_data.errors import GistError, RequestFailedError
from gist_data.llm.text import object_schema
from tests.support.chat_server import Refusal, Unframed, completion

SCHEMA = object_schema(answer={"type": "string"})
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def gemini(status, message, name, **fields):
    error = {"code": status, "message": message, "status": name, **fields}
    return Refusal(status, body=json.dumps([{"error": error}], indent=2).encode())


def gemini_limit(delay):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    metric = "\n* Quota exceeded for metric: generativelanguage.googleapis.com/generate_content_free_tier_requests"
    return gemini(429, QUOTA + 2 * metric, "RESOURCE_EXHAUSTED", details=details)


def openrouter(status, raw):
    error = {"message": "Provider returned error", "code": status, "metadata": {"raw": raw, "provider_name": "Acme"}}
    return Refusal(status, body=json.dumps({"error": error}).encode())


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr("gist_data.llm.server.pause", (seconds := []).append)
    return seconds


def test_geminis_wait_is_read_from_the_body(serve, chat_with, waits):
    server = serve(lambda request: gemini_limit("37.5s") if len(server.requests) == 1 else "fine")
    assert (chat_with(server.url).ask("hi"), waits) == ("fine", [37.5])


@pytest.mark.parametrize(
    "message",
    [
        "Invalid JSON payload. Unknown name \"$defs\" at 'generation_config.response_schema': Cannot find field.",
        "The specified schema produces a constraint that has too many states for serving.",
        "JSON mode is not enabled for models/gemma-3-27b-it",
        "Request contains an invalid argument.",
    ],
)
def test_gemini_is_asked_without_a_schema_that_it_refuses(serve, chat_with, message):
    server = serve(
        lambda request: gemini(400, message, "INVALID_ARGUMENT") if "response_format" in request.body else "a"
    )
    chat = chat_with(server.url)
    assert [chat.ask(prompt, SCHEMA) for prompt in "12"] == ["a", "a"]
    assert (len(server.requests), chat.sent["refused_options"]) == (3, ["response_format"])


@pytest.mark.parametrize("message", ['Unknown name "additionalProperties"', "Controlled generation is not supported"])
def test_so_is_a_gateway_that_passes_on_only_geminis_words(serve, chat_with, message):
    server = serve(lambda request: Refusal(400, message) if "response_format" in request.body else "a")
    assert chat_with(server.url).ask("hi", SCHEMA) == "a"


def test_the_schema_stays_where_it_was_not_the_invalid_argument(serve, chat_with):
    invalid = gemini(400, "Request contains an invalid argument.", "INVALID_ARGUMENT")
    server = serve(lambda request: invalid if request.prompt == "bad" else "fine")
    chat = chat_with(server.url)
    with pytest.raises(RequestFailedError, match="invalid argument"):
        chat.ask("bad", SCHEMA)
    chat.ask("good", SCHEMA)
    assert "response_format" in server.requests[-1].body


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (
            Refusal(429, "Request too large for m in organization org-1 on tokens per min (TPM): Limit 30000."),
            "waiting does not help. Give the server a longer",
        ),
        (Refusal(400, "Your credit balance is too low to access the Anthropic API."), "no credit left"),
        (Refusal(400, "You have reached your specified API usage limits."), "no credit left"),
        (Refusal(400, "Access denied, make sure your account is in good standing.", code="Arrearage"), "no credit"),
        (Refusal(429, f"{QUOTA} See https://platform.openai.com/docs", code="insufficient_quota"), "no credit left"),
        (
            Refusal(403, "Country, region, or territory not supported", code="unsupported_country_region_territory"),
            "does not serve your country or region",
        ),
        (gemini(400, "User location is not supported for the API use.", "FAILED_PRECONDITION"), "country or region"),
        (Refusal(403, "Project `proj_1` does not have access to model `m`"), "no permission to use 'm'"),
        (
            Refusal(403, "Your address is not on the list. sk-ab***yz"),
            r"denies access .* not on the list. \[secret\]\)",
        ),
        (Refusal(403, "Invalid API key"), "refused the API key"),
        (gemini_limit("12205s"), "asks for a wait of 203 minutes"),
    ],
)
def test_a_lasting_failure_stops_the_run_at_once_with_its_cause(serve, chat_with, reply, words):
    server = serve(lambda request: reply)
    with pytest.raises(GistError, match=words) as raised:
        chat_with(server.url).ask("hi", SCHEMA)
    assert (isinstance(raised.value, RequestFailedError), len(server.requests)) == (False, 1)


@pytest.mark.parametrize(
    "link", [" For details, see: https://help.aliyun.com/zh/model-studio/error-code#token-limit", ""]
)
def test_alibabas_insufficient_quota_is_a_rate_limit(serve, chat_with, link):
    limit = Refusal(429, QUOTA + link, code="insufficient_quota")
    server = serve(lambda request: limit if len(server.requests) <= 3 else "fine")
    assert chat_with(server.url).ask("hi") == "fine"


def test_a_rate_limit_is_retried_for_over_a_minute(serve, chat_with, waits, monkeypatch):
    monkeypatch.setattr("gist_data.llm.server._FIRST_WAIT", 0.5)
    limit = Refusal(429, "Allocated quota exceeded, please increase your quota limit.", code="insufficient_quota")
    with pytest.raises(RequestFailedError, match="HTTP 429"):
        chat_with(serve(lambda request: limit).url).ask("hi")
    assert sum(waits) > 60


@pytest.mark.parametrize("raw", ["top_k is out of range", '{"error": {"message": "top_k is out of range"}}'])
def test_openrouter_shows_its_providers_message(serve, chat_with, raw):
    with pytest.raises(RequestFailedError, match=r"HTTP 400: Acme: top_k is out of range$"):
        chat_with(serve(lambda request: openrouter(400, raw)).url).ask("hi")


@pytest.fixture
def certificate(tmp_path):
    """Self-signed, for localhost, in one file with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = serialization.Encoding.PEM
    (path := tmp_path / "server.pem").write_bytes(
        signed.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return path


def test_a_bad_certificate_is_named_and_the_fix_works(serve, chat_with, certificate, monkeypatch):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    url = f"https://localhost:{serve(lambda request: 'fine', tls=context).server_port}/v1"
    with pytest.raises(GistError, match=r"TLS certificate .* not trusted \(self.signed.* SSL_CERT_FILE"):
        chat_with(url).ask("hi")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert chat_with(url).ask("hi") == "fine"


def test_https_to_a_plain_server_is_named(serve, chat_with):
    with pytest.raises(GistError, match="No TLS connection"):
        chat_with(serve(str).url.replace("http:", "https:")).ask("hi")


@pytest.mark.parametrize(("status", "packings"), [(200, 1), (500, 1), (200, 2)])
def test_a_small_body_that_unpacks_to_gigabytes_is_not_unpacked(serve, chat_with, status, packings):
    body = gzip.compress(b" " * (4 << 20)) * 512
    body = gzip.compress(body) if packings == 2 else body
    server = serve(
        lambda request: Refusal(status, headers={"Content-Encoding": ", ".join(["gzip"] * packings)}, body=body)
    )
    chat = chat_with(server.url)
    chat_with(serve(lambda request: "fine").url).ask("hi")  # loads the libraries
    tracemalloc.start()
    try:
        with pytest.raises(RequestFailedError, match="far larger than any answer"):
            chat.ask("hi")
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()


def test_a_packed_reply_is_read(serve, chat_with):
    packed = Refusal(200, headers={"Content-Encoding": "gzip"}, body=gzip.compress(completion("fine")))
    assert chat_with(serve(lambda request: packed).url).ask("hi") == "fine"


def test_headers_that_trickle_time_out(serve, chat_with):
    def trickle():
        yield b"HTTP/1.1 200 OK\r\nX-Slow: "
        for _ in range(200):
            time.sleep(0.02)
            yield b"."
        yield b"\r\nConnection: close\r\n\r\n" + completion("late")

    with pytest.raises(RequestFailedError, match="no reply within"):
        chat_with(serve(lambda request: Unframed(trickle())).url, timeout=0.1).ask("hi")
