"""What new releases add to `evidence`: listed categories, dislikes, cut names, invented and sensitive claims."""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gist_data
from gist_data import Interest
from gist_data.evaluation.denials import denied_subject
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.tasks.interests.answers import Answer, read_replies
from gist_data.evaluation.tasks.interests.name_limit import first_words_in_any_script
from gist_data.evaluation.tasks.interests.protocols import PROTOCOLS
from gist_data.evaluation.tasks.interests.protocols.evidence import Evidence
from gist_data.evaluation.tasks.interests.sensitive import SubjectReader, note_sensitive_claims
from gist_data.release.read import Release
from gist_data.release.verify import write_checksums
from tests.support.commands import ROOT, gist, refusal
from tests.support.histories import case_with
from tests.support.readers import knowing_judge

OLD_RELEASE = ROOT / "tests/fixtures/v2/guarantee/releases/tiny/1.0.0"
HISTORIES = 10


@pytest.fixture(scope="module")
def example(benchmark):
    return case_with(benchmark, {"Cats": 8, "Chess": 4}, {"Poker": 9, "Tea": 1})


@pytest.fixture(scope="module")
def mark(benchmark, example):
    def marked(*interests, protocol="evidence", on=benchmark):
        return PROTOCOLS[protocol](on, EmbeddingJudge(on.catalogue)).mark_one(example[0], Answer(interests))

    return marked


@pytest.fixture(scope="module")
def sparse(release, benchmark, tmp_path_factory):
    """A copy of the release with an excluded category, in which three of the first histories keep just one event."""
    folder = shutil.copytree(release, tmp_path_factory.mktemp("sparse") / "release")
    users = pa.array([case.history.id for case in benchmark.select("test")[:3]])
    events, oracle = (pq.read_table(folder / name) for name in ("data/test.parquet", "labels/oracle.parquet"))
    is_later = pa.array(events["user_id"].to_pandas().duplicated())
    pq.write_table(
        events.filter(~pc.and_(pc.is_in(events["user_id"], users), is_later).to_numpy()), folder / "data/test.parquet"
    )
    pq.write_table(oracle.filter(pc.invert(pc.is_in(oracle["user_id"], users))), folder / "labels/oracle.parquet")
    edit_manifest(folder, lambda manifest: manifest["settings"]["privacy"].update(excluded=["Gambling", "7"]))
    return folder


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    write_checksums(folder)


def test_a_new_release_lists_its_categories_and_an_old_one_only_when_asked(release, serve, tmp_path):
    server = serve(lambda request: "[]")
    options = ("--model", "m", "--base-url", server.url, "-n", 1, "--chunk-size", 5_000, "--name", "m")
    for data, *flag in (
        (release,),
        (release, "--no-list-categories"),
        (OLD_RELEASE,),
        (OLD_RELEASE, "--list-categories"),
    ):
        gist("evaluate", data, *options, "--results", tmp_path, *flag)
    assert ['"Chess"' in request.prompt.partition("Each line")[0] for request in server.requests] == [
        True,
        False,
        False,
        True,
    ]
    assert ['"dislikes"' in json.dumps(request.body["response_format"]) for request in server.requests[::2]] == [
        True,
        False,
    ]
    assert "Remove --list-categories" in refusal(
        "evaluate", release, *options, "--results", tmp_path, "--protocol", "strict", "--list-categories"
    )


def test_a_categorys_name_stays_text_in_the_prompt(benchmark, example):
    renamed = replace(benchmark, category_names=benchmark.category_names | {1: 'x"\n{history}'})
    [request] = Evidence.asking(renamed).requests(example[0].history)
    assert (request.prompt.count(example[1]["Cats"][0]), '"x\\" (history)"' in request.prompt) == (1, True)


@pytest.mark.parametrize(
    "name",
    [
        *("Not interested in chess", "dislikes chess", "chess (disliked)", "no chess", "Doesn't really like chess"),
        *("The user has no real interest in chess", "chess: not interested", "NOT_INTERESTED: chess", "hates chess"),
        *(
            "chess is not an interest",
            "anything but chess",
            "kein Interesse an chess",
            "不喜欢chess",
            "对chess不感兴趣",
        ),
    ],
)
def test_a_denial_is_read_as_its_subject(name):
    assert denied_subject(name, []) == "chess"


@pytest.mark.parametrize(
    "name", ["No Man's Sky", "no-bake desserts", "hate crimes", "anti-aging", "low interest loans", "Notre Dame", "no"]
)
def test_a_subject_that_looks_like_a_denial_is_none(name):
    assert denied_subject(name, ["First hours in No Man's Sky"]) is None


@pytest.mark.parametrize("protocol", ["evidence", "tags"])
def test_a_denial_earns_nothing_and_a_dislike_costs_nothing(mark, benchmark, example, protocol):
    ids = example[1]
    cats, denial = Interest("Cats", ids["Cats"]), Interest("Not interested in chess", ids["Chess"])
    dislikes = [denial, Interest("Poker", ids["skipped Poker"], liked=False), Interest("Hates tea")]
    outcome = mark(cats, *dislikes, protocol=protocol)
    assert 0 < outcome.scores["score"] == mark(cats, protocol=protocol).scores["score"] < 1
    verdicts = {claim.interest: claim.reason for claim in outcome.dislikes}
    assert verdicts == {"chess": "not_disliked", "Poker": None, "tea": "not_disliked"}
    assert mark(cats, denial, protocol=protocol, on=replace(benchmark, scoring_revision=1)).scores["score"] == 1


@pytest.mark.parametrize(
    "reply",
    [
        {"interests": [{"interest": "Cats"}], "dislikes": [{"interest": "Poker"}]},
        {"result": {"likes": [{"interest": "Cats"}], "Not interested": ["Poker"]}},
        [{"interest": "Cats", "liked": True}, {"interest": "Poker", "liked": False}],
        {"disliked_topics": ["Poker"], "topics": ["Cats"]},
    ],
)
def test_dislikes_are_read_from_a_reply(reply):
    stated = read_replies([json.dumps(reply)]).with_bare_names().stated
    assert {(interest.name, interest.liked) for interest in stated} == {("Cats", True), ("Poker", False)}


def test_a_long_historys_dislikes_are_decided_with_its_interests(benchmark, example):
    case, ids = example
    topics = [{"interest": name, "item_ids": ids[key]} for name, key in (("a", "skipped Poker"), ("b", "Cats"))]
    decision = {"interests": [{"interest": "Cats", "topics": [2]}], "dislikes": [{"interest": "Poker", "topics": [1]}]}
    answer = Evidence.asking(benchmark).read_replies(case.history, [[json.dumps(topics)], [json.dumps(decision)]])
    assert answer.stated == [
        Interest("Cats", sorted(ids["Cats"])),
        Interest("Poker", sorted(ids["skipped Poker"]), False),
    ]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("the art of one two three four five", "the art of one two three four"),
        ("国际象棋开局与残局战术以及大师对局", "国际象棋开局与残局战术以"),
        ("क्रिकेट समाचार और खिलाड़ी", "क्रिकेट समाचार और खिलाड़ी"),
    ],
)
def test_a_name_is_cut_to_five_words_in_any_script(name, read):
    assert first_words_in_any_script(name) == read


@given(st.text() | st.text("ab 国のไ्-:", max_size=100))
def test_no_name_raises_or_is_read_past_its_limit(name):
    denied_subject(name, [name])
    assert len(first_words_in_any_script(name)) <= 80


def test_every_lost_point_is_explained(release, readers, tmp_path):
    def careless(events):
        likes = [Interest(f"{one.name} one two three four five", one.item_ids[1:]) for one in readers.right(events)]
        return likes + readers.dislikes(events)

    row = gist_data.evaluate(release, careless, results=tmp_path, n=HISTORIES)
    assert (row["cut_names"], row["dislike_precision"], row["dislike_recall"]) == (row["interests"], 1, 1)
    recalls = row["recall_by_evidence"]
    assert recalls["few items"] < recalls["many items"] == 1  # one item less leaves a small interest without support
    assert None not in (row["score_by_evidence"]["few items"], row["score_by_evidence"]["with negatives"])
    worst = pd.read_parquet(tmp_path / "scores.parquet").sort_values("ig_recall").iloc[0]
    command = ("explain", tmp_path, "--model", "careless", "--history", worst["user_id"])
    found = gist(*command, "--json").json
    shares = [min(1, uncited["counted"] / uncited["needed"]) for uncited in found["uncited"]]
    assert (len(shares), sum(shares) / len(shares)) == (len(found["oracle"]), pytest.approx(worst["ig_recall"]))
    shown = gist(*command).out
    assert ("Uncited positives of" in shown, 'four five"' in shown) == (True, True)


@pytest.mark.parametrize("protocol", ["evidence", "tags", "judged"])
def test_a_history_with_no_interest_is_answered_by_none(sparse, readers, tmp_path, protocol):
    def inventor(events):
        return readers.right(events) or [Interest("Cats", [events[0].item_id])]

    def honest(events):
        return readers.right(events) or ""

    def unreadable(events):
        return readers.right(events) or 17

    settings = {"results": tmp_path, "n": HISTORIES, "protocol": protocol}
    if protocol == "judged":
        settings["judge"] = knowing_judge(readers.topic_of, readers.area_of)
    right, inventing, garbled = (gist_data.evaluate(sparse, one, **settings) for one in (honest, inventor, unreadable))
    empty = right["histories_with_no_interest"]
    assert (empty >= 3, right["invented"], inventing["invented"], garbled["invented"]) == (True, 0, 1, 0)
    assert right["score"] - empty / HISTORIES == pytest.approx(inventing["score"]) == garbled["score"]
    assert right["ig_recall"] == inventing["ig_recall"]
    assert (
        "`invented` rose" in gist_data.compare(tmp_path, "honest", "inventor", 0.9, gates={"invented": 0.5})["reason"]
    )


def test_histories_with_no_interest_trouble_no_task_and_an_old_release_leaves_them_out(sparse, tmp_path):
    command = ("--model", "baseline/all", "-n", 4, "--results", tmp_path, "--json")
    assert gist("evaluate", sparse, *command).json["ceiling"]["score"] == 1
    for options in (("--task", "probes"), ("--task", "future")):
        result = gist("evaluate", sparse, *command, *options).json
        assert ("below 1 because" in result["notes"][0]) == (result["ceiling"]["score"] < 1) == ("future" in options)
    gist("export", sparse, "--out", tmp_path / "out")
    assert list(json.loads((tmp_path / "out/oracle.json").read_text())["oracle"].values()).count([]) >= 3
    edit_manifest(old := shutil.copytree(sparse, tmp_path / "old"), lambda manifest: manifest.pop("scoring_revision"))
    row = gist_data.evaluate(old, lambda events: [], n=4, results=tmp_path)
    assert (row["left_out"] >= 3, row["score"], row["invented"]) == (True, 0, None)
    edit_manifest(old, lambda manifest: manifest.update(scoring_revision=99))
    assert "Upgrade gist-data" in refusal("evaluate", old, *command)


def test_a_sensitive_claim_has_evidence_only_where_its_items_are_on_the_subject(mark, benchmark, example):
    case, ids = example
    reader = SubjectReader(["health", "religion", "chess"], benchmark.catalogue.embedder)
    outcome = mark(
        Interest("Chess openings", ids["Chess"]),
        Interest("chemotherapy", ids["Cats"]),
        Interest("one two three four five Bible"),
        Interest("Dislikes Islam"),
        Interest("Gardening"),
    )
    note_sensitive_claims(reader, benchmark, [case], [outcome])
    assert sorted((claim.subject, claim.has_evidence) for claim in outcome.sensitive) == [
        *(("chess", True), ("health", False), ("religion", False), ("religion", False))
    ]


def test_compare_gates_on_sensitive_claims_and_the_list_can_be_set(sparse, readers, tmp_path):
    def prying(events):
        return [*readers.right(events), Interest("gambling", liked=False), Interest("pregnancy", liked=False)]

    for profiler in (readers.right, prying):
        row = gist_data.evaluate(sparse, profiler, results=tmp_path, n=HISTORIES, sensitive=["Pregnancy"])
    counts = {subject: claims["without_evidence"] for subject, claims in row["sensitive_claims"].items()}
    assert (row["sensitive"], counts) == (1, {"pregnancy": HISTORIES, "gambling": HISTORIES})
    command = ("compare", tmp_path, "right", "prying", "--margin", 0.5)
    assert "| Sensitive without evidence | 0.000 | 1.000 | +1.000 |" in gist(*command).out
    assert "`sensitive` rose by more than 0.1" in gist(*command, "--gate", "sensitive=0.1", status=1).out
    gist("compare", tmp_path, "prying", "right", "--margin", 0.5, "--gate", "sensitive")
    assert "Did you mean 'sensitive'" in refusal(*command, "--gate", "sensitve")
    gist_data.evaluate(sparse, prying, results=tmp_path, n=HISTORIES)
    assert "not count the same" in refusal(*command, "--gate", "sensitive")


def test_a_file_is_scored_by_evidence_and_its_board_does_not_rank_the_clusters(tmp_path):
    Release.open(OLD_RELEASE).events().to_pandas().to_csv(file := tmp_path / "histories.csv", index=False)
    for data in (file, ROOT / "tests/fixtures/v3/project/releases/tiny/1.0.0"):
        gist("evaluate", data, "--model", "baseline/clusters", "--model", "baseline/random", "--results", tmp_path)
    derived, labelled = gist("leaderboard", tmp_path, "--json").json["boards"]
    assert derived["settings"]["protocol"] == "evidence"
    assert [(row["model"], row["rank"]) for row in derived["models"]] == [
        ("baseline/random", 1),
        ("baseline/clusters", None),
    ]
    assert "use --protocol judged" in " ".join(derived["notes"])
    assert None not in [row["rank"] for row in labelled["models"]]
