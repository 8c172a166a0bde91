"""`load` and `score`, and the exports for fine-tuning and for those who are tested."""

import copy
import json
import pickle
from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest

import gist_data
from gist_data import GistError, Interest
from gist_data.release.read import Release
from tests.support.commands import ROOT, gist, refusal

pytestmark = pytest.mark.usefixtures("working_folder")


@pytest.fixture(scope="module")
def examples(release):
    return gist_data.load(release, "test", n=12)


def test_an_example_has_the_prompt_and_the_score_that_evaluate_has(release, examples, readers, serve):
    def reply_about(example):
        interests = readers.wrong_about(0.3)(example.events)
        return json.dumps({"interests": [{"interest": one.name, "item_ids": one.item_ids} for one in interests]})

    scores = [gist_data.score(example, reply_about(example)) for example in examples]
    by_function = [gist_data.score(example, readers.wrong_about(0.3)(example.events)) for example in examples]
    assert scores == by_function
    assert not any(Path().iterdir())

    Path("mine.txt").write_text(template := "Mine: {rule}\n{history}")
    replies = {prompt: reply_about(one) for one in examples for prompt in (one.prompt, one.prompt_from(template))}
    options = {"n": len(examples), "base_url": serve(lambda request: replies[request.prompt]).url, "chunk_size": 9_999}
    for prompt in (None, "mine.txt"):
        row = gist_data.evaluate(release, "m", prompt=prompt, **options)
        assert 0 < row["score"] == pytest.approx(fmean(marks["score"] for marks in scores))


@pytest.mark.parametrize("protocol", ["evidence", "tags"])
def test_an_examples_answer_is_right_also_in_a_copy(release, protocol):
    examples = gist_data.load(release, "all", protocol=protocol)
    assert any(json.loads(example.answer)["dislikes"] for example in examples)
    for example in [*examples, copy.deepcopy(examples[0]), pickle.loads(pickle.dumps(examples[0]))]:
        marks = gist_data.score(example, example.answer)
        assert (marks["score"], marks["feedback"].splitlines()[1:]) == (1, ["Nothing is wrong or missing."])


def test_the_feedback_names_each_fault(examples):
    with_three = (one for one in examples if len(json.loads(one.answer)["interests"]) >= 3)
    example = max(with_three, key=lambda one: len(one.events))
    first, second, third, *_ = sorted(
        (Interest(*entry.values()) for entry in json.loads(example.answer)["interests"]),
        key=lambda interest: -len(interest.item_ids),
    )
    answer = [Interest(first.name, [*first.item_ids[:3], "made up"]), Interest(third.name, second.item_ids)]
    feedback = gist_data.score(example, answer)["feedback"]
    for fault in (
        f'"{first.name}" cites items that are not in the history: "made up".',
        f'It cites 3 positive items of "{first.name}"',
        f'The name "{third.name}" does not say that its items are about "{second.name}".',
        f'It misses the interest "{third.name}"',
    ):
        assert fault in feedback
    for garbage in ("I cannot say.", None, 7):
        marks = gist_data.score(example, garbage)
        assert (marks["score"], "could not be read" in marks["feedback"]) == (0, True)


def test_load_refuses_what_it_cannot_do(release, examples):
    for arguments, fix in [({"protocol": "judged"}, "offline"), ({"protocl": "tags"}, "'protocol'?")]:
        with pytest.raises(GistError, match=fix):
            gist_data.load(release, **arguments)
    with pytest.raises(GistError, match="needs"):
        examples[0].prompt_from("no events")


def test_the_chat_export_has_the_train_splits_prompts_and_right_answers(release):
    Path("system.txt").write_text("Profile.")
    result = gist("export", release, "--format", "chat", "--out", "chat", "--system", "system.txt")
    assert "splits.holdout_items" in result.err
    roles = ("system", "user", "assistant")
    assert list(map(json.loads, Path("chat/train.jsonl").read_text().splitlines())) == [
        {"messages": [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]}
        for texts in (("Profile.", one.prompt, one.answer) for one in gist_data.load(release, "train"))
    ]
    assert "cannot be scored" in gist("export", release, "--format", "chat", "--out", "a.jsonl", "--split", "test").err
    assert "does not use --system" in refusal("export", release, "--out", "other", "--system", "system.txt")


def test_a_blind_copy_verifies_holds_no_answer_and_is_enough_to_take_the_test(release, readers):
    for _ in range(2):
        gist("export", release, "--format", "blind", "--out", "blind")
    gist("verify", "blind")
    files = {path.as_posix().removeprefix("blind/") for path in Path("blind").rglob("*") if path.is_file()}
    data = {f"data/{split}.parquet" for split in ("train", "validation", "test")}
    assert files == {"README.md", "SHA256SUMS", "manifest.json", "prompt.txt", *data}
    assert "blind copy" in refusal("evaluate", "blind", "--model", "baseline/random")

    with Path("answers.jsonl").open("w") as answers:
        for user, rows in pd.read_parquet("blind/data/test.parquet").groupby("user_id"):
            interests = readers.right([gist_data.Event(*row[1:]) for row in rows.itertuples(index=False)])
            print(json.dumps({"user_id": user, "interests": list(map(vars, interests))}), file=answers)
    assert gist_data.evaluate(release, predictions="answers.jsonl")["score"] == 1

    Path("blind/oracle.json").touch()
    assert "holds other files" in refusal("export", release, "--format", "blind", "--out", "blind")
    assert sorted(path.name for path in Path().iterdir()) == ["answers.jsonl", "blind", "results"]


def test_the_first_release_format_gives_examples_and_a_blind_copy():
    release = ROOT / "tests/fixtures/v1/releases/tiny/1.0.0"
    [example] = gist_data.load(release, "test", n=1)
    assert gist_data.score(example, example.answer)["score"] > 0
    gist("export", release, "--format", "blind", "--out", "blind", "--split", "test")
    assert "can be recognised" in gist("verify", "blind").err
    assert json.loads(Path("blind/manifest.json").read_text())["blind_copy_of"] == Release.open(release).content_id
