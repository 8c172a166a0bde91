"""Runs the probes that a model allows, and gives one verdict."""

import tempfile
from pathlib import Path
from typing import Any

from gist_data.display.progress import warn
from gist_data.errors import GistError, RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark, from_release
from gist_data.evaluation.leakage.likelihood import likelihood_probe
from gist_data.evaluation.leakage.probes import canary_probe, memory_probes
from gist_data.evaluation.leakage.twin import twin_probe
from gist_data.evaluation.profilers.chat import retire_replies_of_another_model
from gist_data.evaluation.profilers.servers import Servers
from gist_data.evaluation.settings import Settings
from gist_data.evaluation.tasks.interests.protocols import protocol_named
from gist_data.llm.chat import Chat
from gist_data.llm.likelihoods import Completions, Weights
from gist_data.release.read import Release

SIGNIFICANCE = 0.05
CAVEAT = "No evidence is not proof: a model can gain from leaked rows that it saw only once, or in another form."
CHAT_ONLY_CAVEAT = (
    "No evidence is not proof, and likelihoods were not tested. A chat-only endpoint cannot show that a model was "
    "trained on the release: one that has learnt every row may still fail these questions. Give -c with --weights, or "
    "with a server whose /completions returns a prompt's log-probabilities, as vLLM's does."
)


def probe_model(
    release: Release,
    twin: Release | None,
    settings: Settings,
    *,
    model: str | None,
    weights: str | None,
    questions: int,
    pairs: int,
    results: Path | None,
) -> dict[str, Any]:
    """With `results`, a test with no verdict resumes. After one, the model may have been trained, so it asks afresh."""
    public = from_release(release)
    private = from_release(twin) if twin else None
    by_likelihood, by_chat, failures = [], [], []
    if private and weights:
        by_likelihood = [likelihood_probe(public, private, Weights(weights), count=pairs)]
    if model:
        with tempfile.TemporaryDirectory() as scratch:
            servers = Servers(settings.model_copy(update={"name": "leakage test"}), results or Path(scratch))
            chat = servers.chat(model, to_lower="--chunk-size")
            if private and not weights and (completions := _completions(chat)):
                by_likelihood = [likelihood_probe(public, private, completions, count=pairs)]
                failures += completions.server.failures
            try:
                by_chat = _chat_probes(release, public, private, chat, questions, pairs, settings.chunk_size)
                if retire_replies_of_another_model(chat):
                    chat = servers.chat(model, to_lower="--chunk-size")
                    by_chat = _chat_probes(release, public, private, chat, questions, pairs, settings.chunk_size)
                failures += chat.server.failures
                if not chat.server.failures or conclude(by_chat)["verdict"] != "inconclusive":
                    chat.store.finish()
            except GistError as error:
                if not by_likelihood:
                    raise
                warn(f"Only likelihoods were tested, since chat requests fail. {error}")
    if failures:
        warn(f"{len(failures):,} requests failed or were refused, the first with: {failures[0]}.")
    return conclude([*by_chat, *by_likelihood]) | {"failed_requests": len(failures)}


def conclude(probes: list[dict[str, Any]]) -> dict[str, Any]:
    """Gives one verdict at the 5% level, by Bonferroni. The canary cannot fire by chance, so it takes no share."""
    tests = sum(probe["name"] != "canary" for probe in probes)
    probes = [probe | {"corrected_p_value": min(1.0, tests * probe["p_value"])} for probe in probes]
    likelihood = [probe for probe in probes if probe["name"] == "likelihood"]  # it sees more than the rest together
    if any(probe["corrected_p_value"] < SIGNIFICANCE for probe in probes):
        verdict = "leaked"
    elif all(probe["is_informative"] for probe in likelihood or probes):
        verdict = "no_evidence"
    else:
        verdict = "inconclusive"
    return {"verdict": verdict, "probes": probes, "caveat": CAVEAT if likelihood else CHAT_ONLY_CAVEAT}


def _completions(chat: Chat) -> Completions | None:
    try:
        return Completions(chat.endpoint)
    except GistError as error:
        warn(f"{chat.target.public_url} returns no log-probabilities, so likelihoods are not tested ({error}).")
        return None


def _chat_probes(
    release: Release,
    public: Benchmark,
    private: Benchmark | None,
    chat: Chat,
    questions: int,
    pairs: int,
    chunk_size: int | None,
) -> list[dict[str, Any]]:
    probes = [
        *memory_probes(public, chat, count=questions),
        canary_probe(release.title, release.manifest["canary"], chat),
    ]
    if not chat.usage.input_tokens and chat.server.failures:
        raise RequestFailedError(f"Every request failed, the first with: {chat.server.failures[0]}. Check the server.")
    if private is None:
        return probes
    try:
        protocol = protocol_named(release.protocol, release.folder)
        return [*probes, twin_probe(public, private, chat, protocol, count=pairs, chunk_size=chunk_size)]
    except GistError as error:
        if conclude(probes)["verdict"] != "leaked":
            raise
        warn(f"The twin was not tested. {error}")
        return probes
