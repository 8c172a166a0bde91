import pytest

from gist_data.config import Endpoint
from gist_data.llm.chat import Chat
from gist_data.llm.cost import Price
from gist_data.storage.cache import Cache


@pytest.fixture
def chat_with(tmp_path, monkeypatch):
    monkeypatch.setattr("gist_data.llm.server._FIRST_WAIT", 0)

    def chat(url, budget=None, **options):
        endpoint, price = Endpoint(model="m", base_url=url, **options), Price(1e6, 1e6)
        return Chat(endpoint, Cache(tmp_path / "replies.db"), max_tokens=50, price=price, budget=budget)

    return chat
