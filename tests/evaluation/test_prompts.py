"""No option is lost on its way to the model, and the names come in a language that the judge reads."""

import dataclasses
import json

import pytest

import gist_data
from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.language import language_of
from gist_data.evaluation.placeholders import read_prompt
from gist_data.release.read import Release
from tests.support.chat_server import topic_profiler
from tests.support.commands import ROOT, gist, refusal

OLD_RELEASE = ROOT / "tests/fixtures/v2/guarantee/releases/tiny/1.0.0"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--parser", "a:parse", "--parser=b:parse"), "--parser is given 2 times"),
        (("--system", "a.txt", "--system", "b.txt"), "--system is given 2 times"),
        (("-n", 1, "-n", 2), "-n is given 2 times"),
        (("--threshold", "floor=0.1", "--threshold", "floor=0.2"), "--threshold is given twice for floor"),
        (("--price", "1,2", "--price", "3,4"), "--price is given twice for all models"),
        (("--header", "X-Route=a", "--header", "x-route: b"), "the header x-route is given twice"),
    ],
)
def test_a_repeated_option_is_refused(tmp_path, options, words):
    assert words in refusal("evaluate", OLD_RELEASE, "--model", "m", "--results", tmp_path, *options)


@pytest.mark.parametrize(
    "written",
    ["{rules}", "{Rule}", "{ rule }", "{{rule}}", "${rule}", "{rul}", "{ruel}", "{user_history}", "{histories}"],
)
def test_a_mistyped_placeholder_is_refused(tmp_path, written):
    (prompt := tmp_path / "prompt.txt").write_text(written + "\n{history}")
    with pytest.raises(gist_data.GistError, match=r"Did you mean \{(rule|history)\}") as raised:
        read_prompt(prompt)
    assert written in str(raised.value)


def test_a_prompts_own_braces_stay_and_a_system_prompt_has_no_placeholders(tmp_path):
    text = '{rule} {"interests": [{"interest": "{name}", "rule": 1}]} {role} {} {"events": {history}}'
    (prompt := tmp_path / "prompt.txt").write_text(text)
    assert read_prompt(prompt) == text
    options = ("--base-url", "http://127.0.0.1/v1", "--dry-run", "--results", tmp_path, "--system", prompt)
    assert "a system prompt is sent as it is" in refusal("evaluate", OLD_RELEASE, "--model", "m", *options)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Café crème for beginners", "English"),
        ("国际象棋开局 vlog", "Chinese"),
        ("将棋の始め方", "Japanese"),
        ("체스 배우기", "Korean"),
        ("Шахматы для начинающих", "the language of the item texts"),
    ],
)
def test_the_language_is_that_of_the_items(text, language):
    catalogue = from_release(Release.open(OLD_RELEASE)).catalogue
    assert language_of(dataclasses.replace(catalogue, ids=["1"], texts=[text])) == language


def test_the_prompt_names_the_language_but_an_older_release_keeps_its_own(release, serve, tmp_path):
    events = Release.open(OLD_RELEASE).events().to_pandas()
    events.to_csv(file := tmp_path / "histories.csv", index=False)
    server = serve(lambda request: "[]")
    for data, protocol in ((release, None), (file, "evidence"), (file, "strict"), (OLD_RELEASE, "evidence")):
        gist_data.evaluate(data, "m", base_url=server.url, n=1, protocol=protocol, chunk_size=5_000, results=tmp_path)
    names_it = ["Write the names in English.\n" in request.prompt for request in server.requests]
    assert names_it == [True, True, True, False]
    kept = json.loads((OLD_RELEASE.parents[2] / "baseline.json").read_text())["variant"]["prompt"]
    assert server.requests[-1].prompt.startswith(kept.partition("{history}")[0])


def test_names_that_the_judge_cannot_read_are_not_scored_as_wrong(release, serve, topic_of_text, tmp_path):
    good = topic_profiler(topic_of_text)
    server = serve(lambda request: [interest | {"interest": "国际象棋"} for interest in good(request)["interests"]])
    options = ("--base-url", server.url, "-n", 3, "--chunk-size", 5_000, "--results", tmp_path, "--json")
    result = gist("evaluate", release, "--model", "m", *options, status=1)
    assert (result.json["models"][0]["score"], "the judge reads only English" in result.err) == (None, True)


def test_names_in_another_language_with_latin_letters_get_a_warning(release, tmp_path, capsys):
    for name, warns in (("Ajedrez y entrenamiento", True), ("Chess openings", False)):
        gist_data.evaluate(release, lambda events, name=name: [name], protocol="tags", n=3, results=tmp_path)
        assert ("If they are in another language" in capsys.readouterr().err) == warns
