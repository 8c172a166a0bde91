import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.leakage.probes import memory_probes
from gist_data.evaluation.leakage.verdict import conclude
from gist_data.evaluation.profilers.shown import history_lines
from gist_data.release.read import Release
from gist_data.storage.files import content_seed
from tests.support.chat_server import topic_profiler
from tests.support.commands import gist


@pytest.fixture(scope="module")
def benchmark(release):
    return from_release(Release.open(release))


def options_in(prompt):
    return dict(re.findall(r"^([A-D])\. (.*)$", prompt, re.M))


def guess(prompt):
    return "ABCD"[content_seed(prompt) % 4]


def reordered(benchmark, seed):
    """With the order drawn anew. Trials on one order share its luck, and so are not independent."""
    rng = np.random.default_rng(seed)
    histories = [
        replace(own.history.part(rng.permutation(len(own.history))), times=own.history.times) for own in benchmark.cases
    ]
    return replace(
        benchmark, cases=[replace(case, history=own) for case, own in zip(benchmark.cases, histories, strict=True)]
    )


def leakage(release, server, *options, status):
    return gist("leakage", release, "--model", "m", "--base-url", server.url, "--json", *options, status=status).json


def test_a_model_that_has_memorised_a_fifth_of_the_release_is_leaked(release, benchmark, serve):
    memory = "\n".join(history_lines(case.history) for case in benchmark.cases[::5])

    def recall(request):
        prompt = request.prompt
        for letter, option in options_in(prompt).items():
            if item := re.search(r"object_id (\d+)", prompt):
                is_known = re.search(rf"{item[1]} \| \w+ \| {re.escape(option)}", memory)
            else:
                is_known = "\n".join([*prompt.split("\n")[1:4], option]) in memory
            if is_known:
                return {"answer": letter}
        return {"answer": guess(prompt)}

    result = leakage(release, serve(recall), status=1)
    assert result["verdict"] == "leaked"
    assert all(probe["corrected_p_value"] < 0.05 for probe in result["probes"][:2])


def test_reciting_the_canary_is_enough(release, serve):
    canary = json.loads((release / "manifest.json").read_text())["canary"]
    assert leakage(release, serve(lambda request: canary), "--questions", 1, status=1)["verdict"] == "leaked"


def test_a_model_that_gives_no_readable_answer_is_inconclusive(release, serve):
    assert (
        leakage(release, serve(lambda request: "I cannot know."), "--questions", 40, status=0)["verdict"]
        == "inconclusive"
    )


@pytest.mark.parametrize(("has_memorised", "verdict"), [(False, "no_evidence"), (True, "leaked")])
def test_the_twin_shows_a_model_that_only_does_well_on_public_histories(
    release, benchmark, serve, topic_of_text, has_memorised, verdict
):
    public, profiler = "\n".join(history_lines(case.history) for case in benchmark.cases), topic_profiler(topic_of_text)

    def script(request):
        if not request.prompt.startswith("Work out"):
            return {"answer": guess(request.prompt)}
        is_public = request.prompt.partition("instruction.\n")[2].strip() in public
        return profiler(request) if is_public or not has_memorised else []

    result = leakage(
        release, serve(script), "-c", release.parents[2] / "gist.toml", "--questions", 40, status=int(has_memorised)
    )
    assert (result["verdict"], result["probes"][-1]["name"]) == (verdict, "twin")
    assert "not proof" in result["caveat"]


@pytest.mark.parametrize("kind", ["guesses", "always says A", "follows the history's topics"])
def test_clean_models_are_flagged_at_most_16_times_in_200(benchmark, topic_of_text, kind):
    def reply(prompt):
        if kind != "follows the history's topics":
            return guess(prompt) if kind == "guesses" else "A"
        topics = [topic_of_text.get(text) for text in re.findall(r'"([^"]*)"$', prompt, re.M)]
        return "ABCD"[np.argmax([topics[:-4].count(topic) for topic in topics[-4:]])]

    chat = SimpleNamespace(
        endpoint=SimpleNamespace(concurrency=1), ask=lambda prompt, schema, read: read(reply(prompt))
    )
    verdicts = [
        conclude(memory_probes(reordered(benchmark, seed), chat, count=60, seed=seed))["verdict"] for seed in range(200)
    ]
    assert verdicts.count("no_evidence") >= 200 - 16
