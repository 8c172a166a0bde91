import itertools
import json
import re
from types import SimpleNamespace

import pytest

from gist_data.evaluation.leakage.probes import memory_probes
from gist_data.evaluation.leakage.verdict import conclude
from gist_data.evaluation.profilers.shown import history_lines
from gist_data.storage.files import content_seed
from tests.support.chat_server import Refusal, topic_profiler
from tests.support.commands import gist, refusal


def options_in(prompt):
    return dict(re.findall(r"^([A-D])\. (.*)$", prompt, re.M))


def guess(prompt):
    return "ABCD"[content_seed(prompt) % 4]


def leakage(release, server, *options, status):
    return gist("leakage", release, "--model", "m", "--base-url", server.url, "--json", *options, status=status).json


def test_a_model_that_has_memorised_a_fifth_of_the_release_is_leaked(release, benchmark, serve):
    by_user = {case.history.id: history_lines(case.history) for case in benchmark.cases[::5]}
    memory = "\n".join(by_user.values())

    def recall(request):
        prompt = request.prompt
        for letter, option in options_in(prompt).items():
            if item := re.search(r"object_id (\d+)", prompt):
                is_known = re.search(rf"{item[1]} \| \w+ \| {re.escape(option)}", memory)
            else:
                is_known = option.replace(" ; ", "\n") in by_user.get(re.search(r"user_id (\w+)", prompt)[1], "")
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
    public = "\n".join(history_lines(case.history, with_times=True) for case in benchmark.cases)
    profiler = topic_profiler(topic_of_text)

    def script(request):
        if not request.prompt.startswith("Work out"):
            return {"answer": guess(request.prompt)}
        # Only the prompt of `evidence`, which is the release's protocol, has this line.
        _, events = request.prompt.split("A line in brackets says when the events after it happened.\n")
        is_public = events.strip() in public
        return profiler(request) if is_public or not has_memorised else []

    options = ("-c", release.parents[2] / "gist.toml", "--questions", 40, "--pairs", 30, "--chunk-size", 5_000)
    result = leakage(release, serve(script), *options, status=int(has_memorised))
    assert (result["verdict"], result["probes"][-1]["name"]) == (verdict, "twin")
    assert "chat-only endpoint cannot show" in result["caveat"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["guesses", "always says A", "prefers one topic", "prefers long options"])
def test_clean_models_are_flagged_at_most_16_times_in_200(benchmark, topic_of_text, kind):
    """The histories keep their taste and order, which must give a clean model no help."""

    def topics_in(option):
        return {topic_of_text.get(text) for text in re.findall(r'"([^"]*)"', option)}

    def reply(prompt):
        options = options_in(prompt)
        if kind == "prefers one topic":
            return min(options, key=lambda letter: len(topics_in(options[letter])))
        if kind == "prefers long options":
            return max(options, key=lambda letter: len(options[letter]))
        return guess(prompt) if kind == "guesses" else "A"

    chat = SimpleNamespace(
        endpoint=SimpleNamespace(concurrency=1), ask=lambda prompt, schema, read: read(reply(prompt))
    )
    verdicts = [conclude(memory_probes(benchmark, chat, count=60, seed=seed))["verdict"] for seed in range(200)]
    assert verdicts.count("no_evidence") >= 200 - 16


def test_a_server_that_fails_every_request_is_a_failure(release, serve):
    command = ("leakage", release, "--model", "m", "--questions", 3, "--base-url")
    assert "Every request failed" in gist(*command, serve(lambda request: Refusal(400, "no")).url, status=1).err


@pytest.mark.parametrize("field", ["echo", "prompt_logprobs"])
@pytest.mark.parametrize("has_memorised", [False, True])
def test_likelihoods_show_a_model_that_cannot_chat(release, benchmark, serve, field, has_memorised):
    seen = {pair for case in benchmark.cases for pair in itertools.pairwise(history_lines(case.history).split("\n"))}

    def completions(request):
        lines = request.body["prompt"].replace(" is ", "\n").split("\n")
        values = [
            -content_seed(pair) % 100 / 50 - 3 + (has_memorised and pair in seen) for pair in itertools.pairwise(lines)
        ]
        choice = {"logprobs": {"token_logprobs": [None, *values, -9, -1] if field == "echo" else [-1]}}
        if field == "prompt_logprobs" and field in request.body:
            choice[field] = [None, *({"7": {"logprob": value}} for value in [*values, -9])]
        return json.dumps({"choices": [choice]}).encode()

    config = release.parents[2] / "gist.toml"
    result = leakage(release, serve(None, completions=completions), "-c", config, status=int(has_memorised))
    [probe] = result["probes"]
    assert (result["verdict"], probe["p_value"] < 0.001) == (
        "leaked" if has_memorised else "no_evidence",
        has_memorised,
    )


@pytest.mark.slow
def test_weights_that_were_trained_on_the_release_are_found(release, benchmark, tmp_path):
    import tokenizers
    import torch
    import transformers

    texts = [f"user_id {case.history.id}\n{history_lines(case.history.part(slice(16)))}" for case in benchmark.cases]
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r" \| |\n"), "removed")
    every_line = (history_lines(case.history) for case in benchmark.cases)
    words.train_from_iterator(every_line, tokenizers.trainers.WordLevelTrainer(special_tokens=["?"]))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?")
    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=len(tokenizer), n_embd=32, n_layer=1, n_head=1)
    )
    command = ("leakage", release, "--weights", tmp_path)
    assert "with -c" in refusal(*command)
    command += ("-c", release.parents[2] / "gist.toml", "--json")
    assert "could not be loaded" in refusal(*command)

    tokens, optimiser = (
        tokenizer(texts, padding=True, return_tensors="pt").input_ids,
        torch.optim.Adam(model.parameters(), 0.01),
    )
    for steps, verdict in ((0, "no_evidence"), (25, "leaked")):
        for _ in range(steps):
            optimiser.zero_grad()
            model(tokens, labels=tokens).loss.backward()
            optimiser.step()
        model.save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
        assert gist(*command, status=None).json["verdict"] == verdict
