"""Which server gets which key."""

import pytest

from gist_data.errors import GistError
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.settings import Settings
from gist_data.llm.target import may_get_openai_key
from tests.support.chat_server import Refusal
from tests.support.commands import refusal

OPENAI_VARIABLES = ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in OPENAI_VARIABLES:
        monkeypatch.setenv(name, f"private-{name}")
    monkeypatch.setenv("THEIR_KEY", "their-key")
    monkeypatch.setenv("JUDGES_KEY", "judges-key")


@pytest.fixture
def ask(chat_with):
    return lambda url, **options: chat_with(url, **options).ask("hi")


@pytest.mark.parametrize(
    ("url", "may"),
    [
        ("https://api.openai.com/v1", True),
        ("https://EU.api.openai.com:443/v1/", True),
        ("https://gateway.example/team/v1/chat/completions", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@other.example/v1", False),
        ("https://myapi.openai.com/v1", False),
        ("https://gateway.example/other-team/v1", False),
        ("http://gateway.example/team/v1", False),
    ],
)
def test_only_openai_and_its_stand_in_may_get_the_key(url, may, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/team/v1/")
    assert may_get_openai_key(url) == may


def test_another_server_gets_only_the_key_that_is_named(serve, ask):
    server = serve(lambda request: "fine" if "their-key" in request.headers["authorization"] else Refusal(401))
    with pytest.raises(GistError, match=r"No key was sent: OPENAI_API_KEY goes only to .* --api-key-env"):
        ask(server.url)
    assert ask(server.url, api_key_env="THEIR_KEY") == "fine"
    assert "private-" not in str(server.requests)


def test_the_server_in_openai_base_url_gets_the_key_and_the_account(serve, ask, monkeypatch):
    server = serve(lambda request: "fine")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    ask(server.url)
    headers = server.requests[0].headers
    assert headers["authorization"] == "Bearer private-OPENAI_API_KEY"
    assert headers["openai-organization"] == "private-OPENAI_ORG_ID"


@pytest.mark.parametrize("status", [302, 307, 308])
def test_a_redirect_to_another_server_is_not_followed(serve, ask, status):
    other = serve(lambda request: "fine")
    server = serve(lambda request: Refusal(status, headers={"Location": f"{other.url}/chat/completions"}))
    with pytest.raises(GistError, match=f"redirects to {other.url}"):
        ask(server.url, api_key_env="THEIR_KEY", headers={"api-key": "their-other-key"})
    assert other.requests == []


def test_a_redirect_within_the_server_is_followed(serve, ask):
    moved = Refusal(307, headers={"Location": "/v1/chat/completions?moved"})
    assert ask(serve(lambda request: "fine" if "moved" in request.path else moved).url) == "fine"


@pytest.mark.parametrize(
    ("settings", "variable", "key"),
    [
        ({}, None, "their-key"),
        ({}, "from-the-environment", "their-key"),
        ({"judge_api_key_env": "JUDGES_KEY"}, None, "judges-key"),
        ({"judge_base_url": "apart"}, None, "none"),
        ({"judge_base_url": "apart"}, "from-the-environment", "from-the-environment"),
        ({"judge_base_url": "apart", "judge_api_key_env": "JUDGES_KEY"}, "from-the-environment", "judges-key"),
    ],
)
def test_a_judge_gets_the_models_key_only_on_the_models_server(serve, tmp_path, monkeypatch, settings, variable, key):
    model, apart = serve(lambda request: "fine"), serve(lambda request: "fine")
    if variable:
        monkeypatch.setenv("GIST_DATA_JUDGE_API_KEY", variable)
    given = {name: apart.url if value == "apart" else value for name, value in settings.items()}
    Servers(Settings(base_url=model.url, api_key_env="THEIR_KEY", judge="j", **given), tmp_path).judge_chat("j").ask(
        "hi"
    )
    [request] = model.requests + apart.requests
    assert request.headers["authorization"] == f"Bearer {key}"


@pytest.mark.parametrize("command", ["evaluate", "leakage"])
def test_a_command_sends_the_named_key_and_never_echoes_a_pasted_one(command, release, serve, tmp_path):
    server = serve(lambda request: Refusal(401))
    arguments = (command, release, "--model", "m", "--base-url", server.url, "--results", tmp_path, "--api-key-env")
    assert "Check THEIR_KEY" in refusal(*arguments, "THEIR_KEY")
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer their-key"}
    assert "names NO_SUCH_KEY, which is empty or not set" in refusal(*arguments, "NO_SUCH_KEY")
    for pasted in ("sk-pasted", "gsk_pasted"):
        assert "pasted" not in refusal(*arguments, pasted)
