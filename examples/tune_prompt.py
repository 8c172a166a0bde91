"""Tunes a system prompt with GEPA, the optimiser behind dspy.GEPA. It needs `pip install gepa`.

    export OPENAI_BASE_URL=http://localhost:8000/v1 OPENAI_API_KEY=none
    python tune_prompt.py RELEASE MODEL
    gist-data evaluate RELEASE --model MODEL --name before
    gist-data evaluate RELEASE --model MODEL --system system.txt --name tuned
    gist-data compare results before tuned

It learns on the train split and chooses on the validation split, so the test split still measures it fairly.
"""

import sys
from pathlib import Path

import gepa
from gepa.adapters.default_adapter.default_adapter import EvaluationResult
from openai import OpenAI

import gist_data


def tune(release: str, model: str, *, replies: int = 300) -> str:
    """Returns the best system prompt that it finds within about that many replies."""
    client = OpenAI()

    def ask(messages: list[dict]) -> str:
        return client.chat.completions.create(model=model, messages=messages).choices[0].message.content or ""

    def mark(row: dict, reply: str) -> EvaluationResult:
        marks = gist_data.score(row["example"], reply)
        return EvaluationResult(marks["score"], marks["feedback"])

    def rows(split: str) -> list[dict]:
        return [{"input": example.prompt, "example": example} for example in gist_data.load(release, split, n=50)]

    result = gepa.optimize(
        seed_candidate={"system": "You work out users' interests."},
        trainset=rows("train"),
        valset=rows("validation"),
        task_lm=ask,
        evaluator=mark,
        reflection_lm=lambda prompt: ask([{"role": "user", "content": prompt}]),
        max_metric_calls=replies,
    )
    return result.best_candidate["system"]


if __name__ == "__main__":
    Path("system.txt").write_text(tune(*sys.argv[1:]), encoding="utf-8")
