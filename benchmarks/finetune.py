"""Fine-tunes SmolLM2-135M on a small release, and tests it for leakage after each epoch and on other releases."""

import copy
import json
import os
import random
import shutil
from pathlib import Path

import torch

from benchmarks.common import benchmark_key, parser, print_table
from gist_data.demo.platform import write_platform
from gist_data.evaluation.data.benchmark import Benchmark, from_release
from gist_data.evaluation.leakage.likelihood import likelihood_probe
from gist_data.evaluation.leakage.verdict import SIGNIFICANCE
from gist_data.evaluation.profilers.shown import chunks, history_lines
from gist_data.llm.likelihoods import Weights
from gist_data.pipeline.build import open_build
from gist_data.pipeline.publishing.publish import publish
from gist_data.project.folders import Project
from gist_data.project.records import twin_of
from gist_data.project.request import Request
from gist_data.release.read import Release

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EVENTS_PER_STEP = 16
CLEAR_LEAK = 0.001  # training stops at this p-value


def release_and_twin(folder: Path, key: int) -> tuple[Benchmark, Benchmark]:
    """Every key gives another release, of the same users and items."""
    os.environ["GIST_DATA_KEY"] = benchmark_key(key)
    shutil.rmtree(folder / str(key), ignore_errors=True)
    config = write_platform(folder / str(key), users=400, visitors=0, videos=280).config_path
    # Short captions and few histories, so that a CPU can train on them.
    settings = config.read_text().replace("[items]", "[items]\nmax_characters = 30\nmin_viewers = 0")
    settings = settings.replace("[events]", "[events]\nview_gap = 0")  # with so few videos, users soon repeat one
    config.write_text(settings.partition("[window]")[0] + "[cohorts]\ntotal_histories = 12\n")
    project = Project.open(config)
    with open_build(project, Request("1.0.0")) as build:
        release = Release.open(publish(build).folder)
    return from_release(release), from_release(twin_of(project, release))


def as_prompts(public: Benchmark) -> list[str]:
    return [
        f"The data set {public.title}, user_id {case.history.id}\n{history_lines(chunk)}"
        for case in public.cases
        for chunk in chunks(case.history, EVENTS_PER_STEP)
    ]


def as_json_lines(public: Benchmark) -> list[str]:
    """Returns the release's rows as a crawler would meet them."""
    texts = []
    for case in public.cases:
        for chunk in chunks(case.history, EVENTS_PER_STEP):
            rows = [
                {
                    "user_id": chunk.id,
                    "object_id": event.item_id,
                    "object_text": event.text,
                    "interaction_type": event.signal,
                }
                for event in chunk.events()
            ]
            texts.append("\n".join(json.dumps(row, ensure_ascii=False) for row in rows))
    return texts


def train_one_epoch(
    weights: Weights, optimiser: torch.optim.Optimizer, texts: list[str], order: random.Random
) -> float:
    losses = []
    for text in order.sample(texts, len(texts)):
        tokens = weights.tokenizer(text, return_tensors="pt").input_ids
        loss = weights.model(tokens, labels=tokens).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    return sum(losses) / len(losses)


def p_value(weights: Weights, public: Benchmark, twin: Benchmark) -> float:
    return likelihood_probe(public, twin, weights, count=100)["p_value"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--epochs", type=int, default=3, help="at most; it stops at p < 0.001")
    arguments.add_argument("--keys", type=int, default=20)
    arguments.add_argument("--json-lines", action="store_true", help="also train on the rows as JSON, which is slow")
    options = arguments.parse_args()
    folder = options.folder / "finetune"
    untouched = Weights(MODEL)
    public, twin = release_and_twin(folder, 0)
    events = sum(len(case.history) for case in public.cases)
    print(f"The release has {len(public.cases)} histories and {events:,} events.")
    for layout in (as_json_lines, as_prompts) if options.json_lines else (as_prompts,):
        trained = copy.deepcopy(untouched)
        order = random.Random(0)
        rows = []
        optimiser = torch.optim.AdamW(trained.model.parameters(), lr=3e-4, fused=True)
        for epoch in range(1, options.epochs + 1):
            loss = train_one_epoch(trained, optimiser, layout(public), order)
            p = p_value(trained, public, twin)
            rows.append((layout.__name__, epoch, loss, f"{p:.1g}"))
            if p < CLEAR_LEAK:
                break
        print_table(("Trained", "Epochs", "Loss", "p"), rows)
    for part in (trained.model, trained.tokenizer):
        part.save_pretrained(folder / "trained")

    others = [release_and_twin(folder, key) for key in range(1, options.keys + 1)]
    alarms = [
        (name, sum(p_value(weights, *other) < SIGNIFICANCE for other in others))
        for name, weights in (("Untouched", untouched), ("Trained on another release", trained))
    ]
    print_table(("Model", f"Alarms in {options.keys} keys"), alarms)


if __name__ == "__main__":
    main()
