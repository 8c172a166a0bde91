"""A log of four rows, and what `preview` should say of it in any form."""

import re

import pandas as pd

from tests.support.commands import gist

LOG = """user,item,when,rating
007,1,2026-03-13 08:30:00,4.5
007,2,2026-03-14 21:00:00,1.5
7,2,2026-03-02 09:15:00,3.5
ann,3,2026-03-25 10:00:00,2.5
"""
ITEMS = 'item,caption\n1,"Cats, asleep"\n2,Café tour\n3,Chess\n'
SETTINGS = {
    "name": "test",
    "events": {"path": "log.csv", "user": "user", "item": "item", "time": "when"},
    "signals": {
        "explicit_negative": "rating < 2",
        "explicit_positive": "rating > 4.25",
        "implicit_positive": "rating > 3.25",
        "implicit_negative": "rating > 2.25",
    },
    "items": {"path": "items.csv"},
}
CLEAN = {
    "events_read": 4,
    "events_kept": 4,
    "dropped": {},
    "users": 3,
    "items": 3,
    "signals": dict.fromkeys(SETTINGS["signals"], 1),
    "first_time": "2026-03-02T09:15:00+00:00",
    "last_time": "2026-03-25T10:00:00+00:00",
}


def preview(config):
    result = gist("preview", "-c", config, "--json").json
    return {name: result[name] for name in CLEAN}


def with_times(spell):
    return re.sub(r"2026-\S+ [\d:]+", lambda time: spell(pd.Timestamp(time[0])), LOG)
