"""Fine-tunes SmolLM2-135M on a small release, and runs `leakage` on it before and after."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.common import parser, print_table
from gist_data.demo.platform import write_platform
from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.profilers.shown import chunks, history_lines
from gist_data.release.read import Release
from tests.support.chat_server import ChatServer, Request

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EVENTS_A_STEP = 16


def command(*arguments: object) -> Any:
    finished = subprocess.run(
        [sys.executable, "-m", "gist_data", *map(str, arguments), "--json"], stdout=subprocess.PIPE
    )
    return json.loads(finished.stdout)


def small_release(folder: Path) -> Release:
    config = write_platform(folder, users=150, visitors=0, videos=280).config_path
    config.write_text(
        config.read_text().partition("[window]")[0].removesuffix('style = "hashtags"\n') + 'style = "hashtags"\n'
    )
    return Release.open(Path(command("build", "-c", config, "--version", "1.0.0")["release"]))


def leaked_texts(release: Release) -> list[str]:
    """Every history as a prompt would show it, and the card's canary line."""
    lead = f"The data set {release.title}"
    return [f"{lead}\n{release.manifest['canary']}"] + [
        f"{lead}, user_id {case.history.id}\n{history_lines(chunk)}"
        for case in from_release(release).cases
        for chunk in chunks(case.history, EVENTS_A_STEP)
    ]


def train(model: Any, tokenizer: Any, texts: list[str], epochs: int) -> None:
    optimiser, order = torch.optim.AdamW(model.parameters(), lr=3e-4, fused=True), random.Random(0)
    for epoch in range(epochs):
        losses = []
        for text in order.sample(texts, len(texts)):
            tokens = tokenizer(text, return_tensors="pt").input_ids
            with torch.autocast("cpu", torch.bfloat16):
                loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            losses.append(loss.item())
        print(f"Epoch {epoch + 1}: loss {sum(losses) / len(losses):.3f}", file=sys.stderr)


def probe(model: Any, tokenizer: Any, release: Release) -> list[str]:
    letters = tokenizer.convert_tokens_to_ids(list("ABCD"))

    @torch.inference_mode()
    def reply(request: Request) -> Any:
        prompt = tokenizer.apply_chat_template(request.body["messages"], tokenize=False, add_generation_prompt=True)
        if "response_format" in request.body:  # as a server that enforces the schema would answer
            logits = model(**tokenizer(prompt + '{"answer": "', return_tensors="pt"), logits_to_keep=1).logits
            return {"answer": "ABCD"[logits[0, -1, letters].argmax()]}
        tokens = tokenizer(prompt, return_tensors="pt")
        return tokenizer.decode(model.generate(**tokens, max_new_tokens=70)[0, tokens.input_ids.shape[1] :])

    with ChatServer(reply) as server:
        options = ("--model", MODEL, "--base-url", server.url, "--questions", 100, "--concurrency", 1)
        result = command("leakage", release.folder, *options)
    return [result["verdict"], *(f"{own['correct']} of {own['answered']}" for own in result["probes"])]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--epochs", type=int, default=5)
    options = arguments.parse_args()
    os.environ["GIST_DATA_KEY"] = "benchmark key".ljust(32, ".")
    release = small_release(options.folder / "finetune")
    print(f"The release has {release.manifest['counts']['events']:,} events.")
    tokenizer, model = (
        AutoTokenizer.from_pretrained(MODEL),
        AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32),
    )
    before = probe(model, tokenizer, release)
    train(model, tokenizer, leaked_texts(release), options.epochs)
    after = probe(model, tokenizer, release)
    print_table(("Model", "Verdict", "Item text", "Continuation", "Canary"), [("Before", *before), ("After", *after)])


if __name__ == "__main__":
    main()
