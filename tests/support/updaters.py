"""Scripted profilers for the stream task. They know each text's topic, and differ only in what they remember."""

import json
import re

from gist_data import Event


def updaters_of(readers):
    def names(events):
        return [interest.name for interest in readers.right(events)]

    def remembers(state, events):
        seen = [*(state or ()), *events]
        return seen, names(seen)

    def forgets(state, events):
        return None, names(events)

    def never_lets_go(state, events):
        seen, named = state or ([], set())
        seen, named = seen + events, named.union(names(seen + events))
        return (seen, named), sorted(named)

    def is_a_step_late(state, events):
        return remembers(state, events)[0], names(state or [])

    return {update.__name__: update for update in (remembers, forgets, never_lets_go, is_a_step_late)}


def note_keeper(readers):
    """A script for the chat server. Its notes list the events that it has seen, and a cut loses the last of them."""
    texts = {}

    def script(request):
        notes = json.loads(re.search(r'^Your notes so far.*?: (".*")$', request.prompt, re.M)[1])
        texts.update({item: text for item, _, text in request.events})
        seen = [*re.findall(r"(\w+) (\w+);", notes), *((item, signal) for item, signal, _ in request.events)]
        interests = readers.right([Event(item, texts[item], signal, None) for item, signal in seen])
        return {
            "notes": "".join(f"{item} {signal};" for item, signal in seen),
            "interests": [interest.name for interest in interests],
        }

    return script
