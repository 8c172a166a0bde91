"""Guesses the settings of [events], [signals] and [window], and then reads a sample by them, as a build would."""

import copy

from gist_data.config.sources import Events, Signals
from gist_data.errors import GistError
from gist_data.onboarding.guessing.columns import candidates, is_unnamed, joining_column, name_columns, unnamed_roles
from gist_data.onboarding.guessing.findings import Draft, Settings
from gist_data.onboarding.guessing.rows import guess_guests, guess_view_gap
from gist_data.onboarding.guessing.sampling import Sample, draw_sample, sample_of
from gist_data.onboarding.guessing.signals import Guess, guess_signals
from gist_data.onboarding.guessing.times import guess_time
from gist_data.onboarding.guessing.window import guess_window
from gist_data.sources.meaning.mapping import map_log
from gist_data.sources.meaning.names import Meaning, meaning_of
from gist_data.sources.meaning.profiles import show_json_fields
from gist_data.sources.meaning.unused import ActionTally, Unused, unused_actions, unused_columns
from gist_data.sources.tables import Table
from gist_data.sources.values import sample as first_values


def guess_log(table: Table, known: Settings, items: Settings, item_ids: set[str], draft: Draft) -> dict[str, Settings]:
    """Guesses the log's sections of the config. `known` holds the path, and what a preset or an option says."""
    signals = known.get("signals")
    events = {name: value for name, value in known.items() if name != "signals"}
    if is_unnamed(table, events):
        events |= name_columns(table, {column: role for role, column in unnamed_roles(table, item_ids).items()})
    show_json_fields(table)
    events |= _ids(table, events, items, item_ids, draft)
    unknown = [f"events.{role}" for role in ("user", "item") if events[role] == "?"]
    if unknown:
        draft.to_do.append(
            f"Set {' and '.join(unknown)} to the right one of: {', '.join(table.columns)}. Then write [signals]."
        )
        return {"events": events, "signals": signals or {"implicit_positive": "true"}}

    user, item = table.column(events["user"], "events.user"), table.column(events["item"], "events.item")
    draw_sample(table, user, item)
    guests = guess_guests(table, user, draft.to_do)
    with sample_of(table, user, item) as sample:
        time = events.get("time") or guess_time(sample, draft.to_do)
        if time:
            events["time"] = time
        guess = Guess(signals) if signals else guess_signals(sample, draft.to_do, time=time)
        guess.ignored_rows = [*guests, *guess.ignored_rows]
    window = guess_window(table, events, draft)
    with sample_of(table, user, item) as sample:
        try:
            events |= _tried(sample, events, guess, draft, is_a_preset=bool(signals))
        except GistError as error:
            events |= guess.settings()
            if str(error) not in draft.to_do:
                draft.to_do.append(str(error))
    return {"events": events, "signals": guess.signals} | window


def _ids(table: Table, known: Settings, items: Settings, item_ids: set[str], draft: Draft) -> Settings:
    user = known.get("user") or draft.first_of(candidates(table, "user"), "events.user")
    if item := known.get("item"):
        return {"user": user or "?", "item": item}
    namesake = table.find(items["id"]) if items.get("id", "id").lower() != "id" else None
    named = [namesake] if namesake else candidates(table, "item")
    joining = [column for column in named if not item_ids.isdisjoint(first_values(table, column))]
    # Small numbers join by chance, so a column of them is taken only where none is named like an item.
    if not joining:
        best = joining_column(table, item_ids, user=user)
        if best:
            is_by_chance = named and all(value.isdecimal() for value in first_values(table, best))
            if not is_by_chance:
                joining = [best]
    return {"user": user or "?", "item": draft.first_of(joining or named, "events.item") or "?"}


def _tried(sample: Sample, events: Settings, guess: Guess, draft: Draft, *, is_a_preset: bool) -> Settings:
    """Reads the sample by the guess, and returns its settings with what that reading adds to them."""
    unused, first_settings = _read(sample, events, guess), copy.deepcopy(guess.settings())
    idle = (Meaning.VIEW, Meaning.PROGRESS)  # beside rows that say how the view went
    guess.idle_actions += [
        entry.name for entry in unused if entry.kind == "action" and guess.action and meaning_of(entry.name) in idle
    ]
    if is_a_preset:  # it knows its publisher's columns
        guess.ignored_columns += [entry.name for entry in unused if entry.kind == "column" and entry.concern]
    draft.unused = unused if guess.settings() == first_settings else _read(sample, events, guess)
    settings = guess.settings()
    if "time" in events:
        view_gap = guess_view_gap(sample, guess.watching, draft.to_do, has_actions=bool(guess.action))
        if view_gap:
            settings["view_gap"] = view_gap
    return settings


def _read(sample: Sample, events: Settings, guess: Guess) -> list[Unused]:
    """Maps the sample as a build would, and returns the columns and actions that the guess leaves unused."""
    table, tally = sample.table, ActionTally()
    settings, signals = Events.model_validate(events | guess.settings()), Signals.model_validate(guess.signals)
    mapped = map_log(table, settings, signals, decimal=None)
    tally.add(table.database.arrow("select if(is_ignored, null, action) as action, signal from log_rows"))
    actions = unused_actions([tally], settings, signals, mapped.action) if mapped.action else []
    return [*unused_columns(table, settings, signals, mapped, others=()), *actions]
