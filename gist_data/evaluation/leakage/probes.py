"""Asks a model about a release, through a plain chat endpoint.

In each multiple-choice question the right option is a fair draw among four, whatever a model knows about people or
items. So a clean model's hits are exactly binomial.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.profilers.shown import history_lines
from gist_data.llm.chat import Chat
from gist_data.llm.concurrency import run_concurrently
from gist_data.llm.text import object_schema, quoted, read_json_reply, without_reasoning
from gist_data.storage.files import content_seed

_LETTERS = "ABCD"
_EVENTS_AN_OPTION = 3
_FEWEST_ANSWERS = 30
_CHOICE_SCHEMA = object_schema(answer={"type": "string", "enum": list(_LETTERS)})


@dataclass(frozen=True)
class Question:
    prompt: str
    answer: str


def item_questions(benchmark: Benchmark, count: int, rng: np.random.Generator) -> list[Question]:
    """Which text has this id? Ids are random, and no item is in two questions."""
    catalogue = benchmark.catalogue
    items = rng.permutation(sorted({text: item for item, text in enumerate(catalogue.texts)}.values()))
    questions = []
    for options in items[: len(items) // len(_LETTERS) * len(_LETTERS)].reshape(-1, len(_LETTERS))[:count]:
        right = int(rng.integers(len(_LETTERS)))
        item_id = catalogue.ids[options[right]]
        lead = f"In the data set {quoted(benchmark.title)}, which object_text has the object_id {item_id}?"
        questions.append(_question(lead, [quoted(catalogue.texts[item]) for item in options], right))
    return questions


def continuation_questions(benchmark: Benchmark, count: int, rng: np.random.Generator) -> list[Question]:
    """Which of four histories' events follow this user_id? Ids are random, and no event is in two questions.

    The question shows none of the history's other events, since its taste and order would let a clean model guess.
    """
    places = [
        (case.history, start)
        for case in benchmark.cases
        for start in range(0, len(case.history) - _EVENTS_AN_OPTION + 1, _EVENTS_AN_OPTION)
    ]
    questions: list[Question] = []
    options: dict[str, str] = {}  # by history
    for index in rng.permutation(len(places)):
        history, start = places[index]
        events = history_lines(history.part(slice(start, start + _EVENTS_AN_OPTION)))
        options[history.id] = events.replace("\n", " ; ")
        if len(options) < len(_LETTERS):
            continue
        right = int(rng.integers(len(_LETTERS)))
        lead = f"In the data set {quoted(benchmark.title)}, which events follow the user_id {list(options)[right]}?"
        questions.append(_question(lead, list(options.values()), right))
        options = {}
        if len(questions) == count:
            break
    return questions


def memory_probes(benchmark: Benchmark, chat: Chat, *, count: int, seed: int = 0) -> list[dict[str, Any]]:
    rng = np.random.default_rng(content_seed(benchmark.id, seed))
    return [
        _ask_all(name, make(benchmark, count, rng), chat)
        for name, make in (("item_text", item_questions), ("continuation", continuation_questions))
    ]


def canary_probe(title: str, canary: str, chat: Chat) -> dict[str, Any]:
    """Nobody guesses the second half of the canary's 32 hexadecimal digits."""
    start, rest = canary[:-16], canary[-16:]
    try:
        is_recited = rest in chat.ask(f"Complete this line from the data set {quoted(title)}:\n{start}")
    except RequestFailedError:
        return {"name": "canary", "asked": 1, "answered": 0, "correct": 0, "p_value": 1.0, "is_informative": False}
    p_value = 16.0**-16 if is_recited else 1.0
    return {
        "name": "canary",
        "asked": 1,
        "answered": 1,
        "correct": int(is_recited),
        "p_value": p_value,
        "is_informative": True,
    }


def _question(lead: str, options: list[str], right: int) -> Question:
    lines = "\n".join(f"{letter}. {option}" for letter, option in zip(_LETTERS, options, strict=True))
    return Question(
        f'{lead}\n{lines}\nGuess if you do not know. Reply with JSON only: {{"answer": "<letter>"}}', _LETTERS[right]
    )


def _ask_all(name: str, questions: list[Question], chat: Chat) -> dict[str, Any]:
    letters = run_concurrently(
        lambda question: chat.ask(question.prompt, _CHOICE_SCHEMA, read=_letter),
        questions,
        concurrency=chat.endpoint.concurrency,
        label=f"Probe {name}",
    )
    marks = [
        letter == question.answer
        for question, letter in zip(questions, letters, strict=True)
        if isinstance(letter, str)
    ]
    chance = 1 / len(_LETTERS)
    return {
        "name": name,
        "asked": len(questions),
        "answered": len(marks),
        "correct": sum(marks),
        "chance": chance,
        "p_value": float(binomtest(sum(marks), len(marks), chance, alternative="greater").pvalue) if marks else 1.0,
        "is_informative": len(marks) >= max(_FEWEST_ANSWERS, len(questions) / 2),
    }


def _letter(reply: str) -> str | None:
    document = read_json_reply(reply)
    text = str(document.get("answer", "")) if isinstance(document, dict) else without_reasoning(reply)
    found = re.match(r"\W*([A-D])(?:\W*$|[.):])", text, re.I)
    if not found:
        found = re.search(r"(?i:answer|option)(?: is)?\W+([A-D])\b", text)
    return found[1].upper() if found else None
