"""`init`, with and without presets."""

import json
import tomllib

import pytest

from gist_data.config import load_config
from gist_data.onboarding.draft import preset_names
from tests.support.commands import gist, refusal


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


# Made-up rows in each publisher's layout: a liked item, and then a rejected one.
SAMPLES = {
    "gistbench": {
        "log.csv": "user_id,object_id,object_text,interaction_type\n"
        "u,1,#cats,explicit_positive\nu,2,#golf,explicit_negative\n"
        + "".join(f"{user},1,#cats,implicit_positive\n{user},2,#golf,implicit_positive\n" for user in range(12))
    },
    "kuairand": {
        "log.csv": "user_id,video_id,time_ms,is_like,is_follow,is_comment,is_forward,is_hate,long_view,play_time_ms\n"
        "0,1,1650000000000,1,0,0,0,0,1,9000\n0,2,1650000009000,0,0,0,0,1,0,100\n",
        "items.csv": "final_video_id,caption\n1,猫\n2,狗\n",
    },
    "amazon": {
        "log.json": lines(
            *(
                {"reviewerID": "A", "asin": a, "overall": r, "unixReviewTime": 1400000000}
                for a, r in (("01", 5), ("02", 1))
            )
        ),
        "items.json": "{'asin': '01', 'title': 'Jazz', 'description': 'A disc'}\n{'asin': '02', 'title': 'Rock'}\n",
    },
    "goodreads": {
        "log.json": lines(
            *(
                {"user_id": "a", "book_id": b, "rating": r, "date_added": "Tue Oct 17 09:40:11 -0700 2017"}
                for b, r in (("1", 5), ("2", 1))
            )
        ),
        "items.json": lines(*({"book_id": book, "title": "Tides", "description": "A novel."} for book in "12")),
    },
    "yelp": {
        "log.json": lines(
            *(
                {"user_id": "a", "business_id": b, "stars": r, "date": "2018-07-07 22:09:11"}
                for b, r in (("x", 5), ("y", 1))
            )
        ),
        "items.json": lines(*({"business_id": place, "name": "Diner", "categories": "Food, Pies"} for place in "xy")),
    },
    "recbole": {
        "log.inter": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
        "1\t1\t5\t881250949\n1\t2\t1\t881250999\n",
        "items.item": "item_id:token\tmovie_title:token_seq\n1\tOne Film\n2\tOther Film\n",
    },
    None: {
        "log.csv": "Viewer ID;Clip ID;Event Type;Created At\n"
        "u;1;Like;13.03.2026 08:00\nu;2;not_interested;13.03.2026 09:00\n",
        "items.csv": "id,title\n1,Cats\n2,Golf\n",
    },
}
REAL = {
    "mind": ("behaviors.tsv", "news.tsv", {"events_read": 189_359 + 138_932}),
    "kuairec": (
        "big_matrix_1000.csv",
        "kuairec_caption_category.csv",
        {"events_read": 1_000, "catalogue_items": 10_728},
    ),
    "amazon": (
        "Magazine_Subscriptions.csv",
        "meta_Magazine_Subscriptions.json.gz",
        {"events_read": 546, "events_kept": 546},
    ),
    "movielens": ("ratings.csv", "movies.csv", {"events_kept": 100_836, "users": 610}),
    "movietweetings": ("ratings.dat", "movies.dat", {"events_kept": 141_695, "users": 21_081}),
}


def init_and_preview(config, log, items, preset):
    gist("init", log, *(["--items", items] if items else []), *(["--preset", preset] if preset else []), "-c", config)
    return gist("preview", "-c", config, "--json")


@pytest.mark.parametrize("preset", SAMPLES)
def test_a_preset_or_a_guess_reads_its_layout(tmp_path, preset):
    paths = [tmp_path / name for name in SAMPLES[preset]]
    for path in paths:
        path.write_text(SAMPLES[preset][path.name])
    signals = init_and_preview(tmp_path / "gist.toml", *[*paths, None][:2], preset).json["signals"]
    assert (signals["explicit_positive"], signals["explicit_negative"]) == (1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_real_logs_preview_with_the_right_counts(shared, tmp_path, name):
    *files, expected = REAL[name]
    paths = (shared / "data" / name / file for file in files)
    result = init_and_preview(tmp_path / "gist.toml", *paths, name if name in preset_names() else None)
    found = result.json | {"catalogue_items": result.json["catalogue"]["items"]}
    assert {count: found[count] for count in expected} == expected
    assert found["events_read"] == found["events_kept"] + sum(found["dropped"].values())
    # MIND's two samples hardly join.
    assert ["catalogue lacks" in cause for cause in found["undecided"]] == ([True] if name == "mind" else [])


def test_flags_and_watch_times_are_guessed_and_a_config_is_not_overwritten(platform, tmp_path):
    folder = platform.config_path.parent
    command = ("init", folder / "logs", "--items", folder / "captions.jsonl", "-c", tmp_path / "gist.toml")
    assert 'events.user = "uid"' in gist(*command).out
    drafted, true = (tomllib.loads(path.read_text()) for path in (tmp_path / "gist.toml", platform.config_path))
    assert drafted["signals"] == true["signals"]
    assert "--force" in refusal(*command)


@pytest.mark.slow
def test_presets_agree_with_their_publishers(tmp_path):
    def read(preset, **files):
        for name, content in files.items():
            (tmp_path / f"{preset}.{name}").write_bytes(content if isinstance(content, bytes) else content.encode())
        return init_and_preview(
            tmp_path / f"{preset}.toml", *(tmp_path / f"{preset}.{name}" for name in files), preset
        ).json

    shelved = {"user_id": "a", "rating": 0, "date_added": "Tue Oct 17 09:40:11 -0700 2017"}
    books = lines(shelved | {"book_id": "1", "is_read": True}, shelved | {"book_id": "2", "is_read": False})
    assert read("goodreads", log=books, items=SAMPLES["goodreads"]["items.json"])["dropped"] == {"no_signal": 1}

    impressions = "".join(f"{n}\tU1\t11/1{n}/2019 2:14:46 PM\tN1 N2\tN3-{n}\n" for n in (0, 1))
    mind = read(
        "mind", log=impressions, items="".join(f"N{n}\tnews\tus\tTitle\tText\turl\t[]\t[]\n" for n in (1, 2, 3))
    )
    assert (mind["signals"]["explicit_positive"], mind["window_start"] < mind["first_time"] < "2019-11") == (3, True)

    captions = "final_video_id,caption,show_cover_text\n1,,封面\n2,狗,\n"
    assert read("kuairand", log=SAMPLES["kuairand"]["log.csv"], items=captions)["events_kept"] == 2

    films = "1::Misérables, Les (1995)::Drama\n".encode("latin-1")
    assert read("movielens", log="1::1::5::978300760\n", items=films)["example_text"].startswith("Misérables")


def test_init_names_the_candidates_where_it_is_unsure(tmp_path):
    (log := tmp_path / "log.csv").write_text("account_id,profile_id,item_id,title,verified_purchase\n1,2,3,Cats,true\n")
    result = gist("init", log, "-c", tmp_path / "gist.toml")
    assert "events.user could be any of: account_id, profile_id" in result.err
    assert "'verified_purchase' seems to describe the user or the purchase" in result.err


def test_undoing_is_no_signal_and_a_users_own_time_is_no_events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "items.csv").write_text("level_0,video_owner_id,id,title\n0,2,1,Rye bread\n")
    (tmp_path / "log.csv").write_text(
        "user_id,video_id,user_created_at,date,is_gift_purchase,event\n"
        + "".join(
            f"u,1,2020-01-01,2026-03-13,1,{action}\n" for action in ("like", "unfavorite", "not_liked", "unblock")
        )
    )
    gist("init", "log.csv", "--items", "items.csv")
    config = tomllib.loads((tmp_path / "gist.toml").read_text())
    assert (config["items"]["id"], config["events"]["time"]) == ("id", "date")
    assert config["signals"] == {"explicit_positive": "event in ('like')"}
    assert load_config(tmp_path / "gist.toml").embedding.precision == "fp32"  # with no column of labels
