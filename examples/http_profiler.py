"""A profiler behind HTTP, gated in CI. Run it from this folder, with the service's address in PROFILER_URL.

    gist-data evaluate RELEASE --function http_profiler:infer --name main --out baseline.json
    gist-data evaluate RELEASE --function http_profiler:infer --name candidate
    gist-data compare results baseline.json candidate

Commit baseline.json. CI runs the last two commands against the changed service.
"""

import os

import httpx2

from gist_data import Event, Interest

client = httpx2.AsyncClient(base_url=os.environ["PROFILER_URL"], timeout=60)


async def infer(events: list[Event]) -> list[Interest]:
    """Change the request and the reading of the response to your service's. An error leaves one history unscored."""
    activity = [{"id": event.item_id, "title": event.text, "action": event.signal} for event in events]
    response = await client.post("/profile", json={"activity": activity})
    response.raise_for_status()
    return [Interest(topic["label"], topic["evidence"]) for topic in response.json()["topics"]]
