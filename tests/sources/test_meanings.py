"""What a log's rows mean: each trait gives the right signals, or stops a build with a message that names it."""

import json

import pandas as pd
import pytest

from gist_data.config import load_config
from gist_data.errors import GistError
from gist_data.pipeline.protection.per_user import require_per_user
from tests.support.commands import gist, refusal
from tests.support.readings import ITEMS, START, log_of, read


def actions(column, *names):
    return [{column: name, "after": 5 * place} for place, name in enumerate(names) if name]


def undone(column, view, like, undo):
    """Of 60 views 30 are liked, and 20 of those likes are taken back."""
    return lambda n: actions(column, view, n < 30 and like, n < 20 and undo)


def mostly(column, finished, given_up):
    """40 views are finished, and 20 given up."""
    return lambda n: {column: finished - n % 2 * given_up if n % 3 else given_up}


def live(watched, duration):
    """30 finished clips, 20 skips of which 10 are live, and 10 long live views."""
    return lambda n: {watched: [1, 1, 60, 60, 60, 900][n % 6], duration: [0, 60, 60, 60, 60, 0][n % 6]}


def progress(n):
    return [{"position_s": second, "duration_s": 50, "after": second} for second in range(0, 60, 10)]


def player(n):
    ending = ["Ad Skipped", "firstQuartile", "Playback Completed"] if n % 2 else ["Playback Interrupted"]
    return actions("event", "Playback Started", "Buffer Started", *ending)


# The rows of the nth view, and then the likes, finished views, skips and dislikes of all 60.
GUESSED = {
    "a like taken back": (undone("action", "view", "thumbs_up", "thumbs_up_removed"), (10, 60, 0, 0)),
    "a bare undo": (undone("verb", "watched", "liked", "undo"), (10, 60, 0, 0)),
    "a flag restated": (lambda n: [{"liked": 1}, {"liked": int(n < 10), "after": 9}], (10, 0, 0, 0)),
    "a rating changed": (lambda n: [{"rating": 5}, *[{"rating": 1, "after": 86_400}] * (n < 20)], (40, 0, 0, 20)),
    "a share by its name": (mostly("percent_complete", 97, 3), (0, 40, 20, 0)),
    "a share by its values": (mostly("完播率", 0.97, 0.03), (0, 40, 20, 0)),
    "a share in JSON": (lambda n: {"about": json.dumps(mostly("pct", 97, 3)(n))}, (0, 40, 20, 0)),
    "a time by its values": (lambda n: mostly("gesehen", 118, 2)(n) | {"dauer": 120}, (0, 40, 20, 0)),
    "unlike units": (lambda n: mostly("watch_time", 118_000, 900)(n) | {"duration": 120}, (0, 40, 20, 0)),
    "live streams": (live("watch_s", "duration_s"), (0, 30, 20, 0)),
    "broken counters": (
        lambda n: mostly("watch_ms", 118_000, 900)(n) if n < 57 else {"watch_ms": [-(2**31), 2**32 - 1, 1e10][n % 3]},
        (0, 38, 19, 0),
    ),
    "a ranker's score": (lambda n: {"score": n * 7 % 60 / 61, "rating": n * 11 % 60 / 61}, (0, 60, 0, 0)),
    "a skip flag": (lambda n: {"ms_played": [2e3, 25e3, 2e5, 3e5][n % 4], "skipped": n % 4 < 2}, (0, 30, 30, 0)),
    "bots": (lambda n: {"action": "view", "is_bot": n % 3 == 0}, (0, 40, 0, 0)),
    "progress rows": (progress, (0, 60, 0, 0)),
    "a player's events": (player, (0, 30, 0, 0)),
    "a shop's events": (
        lambda n: actions("event", "view", n < 20 and "addtocart", n < 10 and "transaction"),
        (30, 60, 0, 0),
    ),
    "lost dates": (lambda n: {"timestamp": n % 4} if n >= 54 else {}, (0, 54, 0, 0)),
    "a view a day later": (lambda n: [{}, {"after": 86_400}], (0, 120, 0, 0)),
    "context": (
        lambda n: {
            "event_id": n,
            "position": n % 7,
            "is_mobile": n % 5 == 0,
            "source": ["share", "playlist"][n % 5 // 3],
        },
        (0, 60, 0, 0),
    ),
}


@pytest.mark.parametrize("trait", GUESSED)
def test_init_reads_a_trait_rightly(tmp_path, trait):
    rows, signals = GUESSED[trait]
    reading = read(tmp_path, log_of(rows))
    assert (reading.signals, reading.stop) == (signals, "")
    assert reading.summary.events_read == sum(signals) + sum(reading.summary.dropped.values())


EVERY_ROW = {"implicit_positive": "true"}
BY_ACTION = {"explicit_positive": "action = 'like'", "implicit_positive": "action = 'view'"}
BY_TIME = {"implicit_positive": "position_s >= 0.8 * duration_s", "implicit_negative": "position_s < 3"}
# The rows, the config's signals, words of the stop, and the settings of [events] that decide it.
STOPPED = {
    "an undo": (
        undone("action", "view", "like", "unlike"),
        BY_ACTION,
        "'unlike' seems to undo",
        {"action": "action", "undo": {"unlike": ["like"]}},
    ),
    "an unknown action": (
        undone("action", "view", "like", "kauf"),
        BY_ACTION,
        "'kauf' has no signal",
        {"ignore_rows": "action in ('kauf')"},
    ),
    "actions in any language": (
        undone("行为", "播放", "点赞", "取消"),
        EVERY_ROW,
        "'行为' changes",
        {"ignore": ["行为"], "view_gap": 0},
    ),
    "an unknown action beside a watch time": (
        lambda n: {"action": ["like", "merken", "ansehen"][min(n % 6, 2)], "position_s": 50, "duration_s": 50},
        BY_TIME | {"explicit_positive": "action = 'like'"},
        "The action 'merken' has no signal",
        {"ignore_rows": "action = 'merken'"},
    ),
    "a like turned off": (
        lambda n: [{"action": "like", "state": "on"}, {"action": "like", "state": "off", "after": 9}],
        BY_ACTION,
        "'state' changes",
        {"ignore": ["state"]},
    ),
    "a flag in any language": (
        lambda n: {"roboter": "nein" if n else "ja"},
        EVERY_ROW,
        "'roboter' is a flag",
        {"ignore_rows": "roboter"},
    ),
    "test rows": (
        lambda n: {"env": "prod" if n else "test"},
        EVERY_ROW,
        "'env' seems to mark",
        {"ignore_rows": "env = 'test'"},
    ),
    "an unknown measure": (
        lambda n: {"bewertung": n % 5 + 1},
        EVERY_ROW,
        "'bewertung' may say",
        {"ignore": ["bewertung"]},
    ),
    "progress rows": (progress, BY_TIME, "several rows for one view", {"view_gap": 600}),
    "a skip flag overruled": (
        lambda n: {"ms_played": [2e3, 25e3, 2e5, 3e5][n % 4], "skipped": n % 4 < 2},
        {"implicit_positive": "ms_played >= 20000", "implicit_negative": "skipped or ms_played < 3000"},
        "Add `and skipped is not true`",
        {"ignore": ["skipped"]},
    ),
    "one time": (lambda n: {"timestamp": 1_775_000_000 + n % 3}, EVERY_ROW, "when it was loaded", {"time": None}),
    "unknown items": (
        lambda n: {"video_id": "gone"} if n % 10 < 7 else {},
        EVERY_ROW,
        "the catalogue lacks. Supply what is missing, or accept it with events.max_missing_share = 0.7.",
        {"max_missing_share": 0.7, "view_gap": 0},
    ),
}


@pytest.mark.parametrize("trait", STOPPED)
def test_a_build_stops_until_the_config_decides(tmp_path, trait):
    rows, signals, words, decision = STOPPED[trait]
    assert words in read(tmp_path, log_of(rows), signals=signals).stop
    assert read(tmp_path, log_of(rows), signals=signals, events=decision).stop == ""


def test_a_players_steps_with_no_signal_stop_nothing(tmp_path):
    reading = read(tmp_path, log_of(lambda n: actions("action", "view", "buffering", "pause")), signals=BY_ACTION)
    assert (reading.signals, reading.stop) == ((0, 60, 0, 0), "")


@pytest.mark.parametrize("condition", ["a >= 0.8 * b", "a / b >= 0.8"])
def test_a_duration_of_zero_is_none_whatever_it_is_called(tmp_path, condition):
    signals = {"implicit_positive": condition, "implicit_negative": "a < 3"}
    assert read(tmp_path, log_of(live("a", "b")), signals=signals).signals == (0, 30, 20, 0)


def test_a_rating_below_zero_is_a_rating(tmp_path):
    signals = {"implicit_positive": "witz >= 5", "implicit_negative": "witz < 2"}
    assert read(tmp_path, log_of(lambda n: {"witz": 8 if n % 3 else -9}), signals=signals).signals == (0, 40, 20, 0)


@pytest.mark.parametrize("settings", [{}, {"signals": EVERY_ROW}])
def test_an_id_with_far_more_rows_than_a_person_is_no_user(tmp_path, settings):
    log = log_of(lambda n: {"user_id": "o'gäst\\"} if n >= 60 else {}, views=200)
    summary = read(tmp_path, log, **settings).summary
    assert (summary.users, summary.events_kept, "gäst" in " ".join(summary.notes)) == (10, 60, False)


def test_under_a_guarantee_no_users_rows_decide_whether_another_is_dropped(tmp_path):
    log = log_of(lambda n: {"user_id": "busy"} if n >= 60 else {}, views=200)
    settings = {"signals": EVERY_ROW, "privacy": {"epsilon": 4}, "window": {"start": "2026-03-01"}}
    assert read(tmp_path, log, **settings).summary.users == 11
    assert read(tmp_path, log, **settings, events={"max_rows_per_user": 100}).summary.users == 10


def test_under_a_guarantee_ignore_rows_looks_at_one_row_alone(project):
    config = load_config(project(events={"ignore_rows": "rating > (select avg(rating) from source)"}))
    with pytest.raises(GistError, match="ignore_rows has a subquery"):
        require_per_user(config)


def test_init_names_the_id_that_signed_out_visitors_have(tmp_path):
    reading = read(tmp_path, log_of(lambda n: {"user_pseudo_id": f"p{n // 6}"} | ({"user_id": None} if n > 17 else {})))
    assert ("set events.user to user_pseudo_id" in reading.to_do, "missing_user" in reading.stop) == (True, True)


@pytest.mark.parametrize("loaded", [lambda n: 1_775_098_800 + n % 3, lambda n: 1_772_420_400 + 86_400 * (n // 2)])
def test_a_loaders_time_is_not_the_events_even_under_the_plainest_name(tmp_path, loaded):
    log = log_of(lambda n: {}).rename(columns={"timestamp": "momento"}).assign(timestamp=list(map(loaded, range(60))))
    assert read(tmp_path, log).summary.first_time == f"{START.isoformat()}+00:00"


def test_a_time_and_an_item_are_found_by_their_values(tmp_path):
    log = log_of(lambda n: {})
    log = pd.DataFrame(
        {
            "user_id": log["user_id"],
            "last_dt": pd.to_datetime(log["timestamp"].astype(int), unit="s").dt.date,
            "properties": [json.dumps({"ref": video_id}) for video_id in log["video_id"]],
        }
    )
    reading = read(tmp_path, log)
    assert (reading.config.events.item, reading.summary.first_time[:10]) == ("properties.ref", "2026-03-01")
    assert (reading.summary.items, reading.stop) == (len(ITEMS), "")


def test_init_and_preview_list_what_nothing_uses_and_a_build_stops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log_of(lambda n: {"action": "view" if n % 4 else "merken", "device": "ios"}).to_csv("log.csv", index=False)
    ITEMS.to_csv("items.csv", index=False)
    for command in (("init", "log.csv", "--items", "items.csv"), ("preview",)):
        result = gist(*command, "--json").json
        listed = [
            (entry["name"], entry["share"], entry["values"], bool(entry["concern"])) for entry in result["unused"]
        ]
        assert listed == [("device", 1, ["ios"], False), ("merken", 0.25, [], True)]
    assert result["undecided"][0] in refusal("taxonomy")


def test_a_row_after_the_window_takes_nothing_back(tmp_path):
    """A lake table is read only up to the window's end, and a file must give the same events."""
    log = log_of(lambda n: [{"opinion": "up"}, {"opinion": "down", "after": 90 * 86_400}], views=12)
    signals = {"explicit_positive": "opinion = 'up'", "explicit_negative": "opinion = 'down'"}
    assert read(tmp_path, log, signals=signals).signals == (0, 0, 0, 12)
    assert read(tmp_path, log, signals=signals, window={"start": START.date()}).signals == (12, 0, 0, 12)
