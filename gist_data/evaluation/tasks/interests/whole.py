"""Asks about a whole history at once. The rule is about all of it, so a longer one is decided over its merged parts."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gist_data.evaluation.data.benchmark import Benchmark
from gist_data.evaluation.data.history import History
from gist_data.evaluation.language import with_language
from gist_data.evaluation.profilers.asking import Request, Rounds
from gist_data.evaluation.profilers.estimate import Load
from gist_data.evaluation.profilers.shown import chunks
from gist_data.evaluation.tasks.interests import prompt
from gist_data.evaluation.tasks.interests.answers import Answer, Interest, read_ids, read_replies
from gist_data.evaluation.tasks.interests.asking import InterestsAsking
from gist_data.evidence import SIGNALS, positives
from gist_data.llm.json_blocks import decoded
from gist_data.llm.text import quoted, read_json_reply, read_list_reply

WHOLE_EVENTS = 500
_DECISION_CHARACTERS, _DECISION_TOKENS = 4_000, 150


@dataclass(frozen=True)
class WholeAsking(InterestsAsking):
    part_template: str
    decision_template: str  # with {topics} still open
    shows_times: bool
    schema: dict[str, Any] | None  # of the answer about a whole history; None where it may be prose

    usual_chunk_size = WHOLE_EVENTS

    @classmethod
    def of(
        cls,
        benchmark: Benchmark,
        task: str,
        chunk_size: int | None,
        *,
        rule: str,
        topics: str,
        schema: dict[str, Any] | None,
        asks_for_dislikes: bool,
    ) -> Self:
        """`topics` says what a topic is in a part. The user's own prompt also serves for those, with another {rule}."""
        part_task, decision_task = task, prompt.DECISION_TASK
        if task in (prompt.EVIDENCE_TASK, prompt.TAGS_TASK, prompt.JUDGED_TASK):
            if asks_for_dislikes and prompt.limits_in_words(benchmark.rule, benchmark.signals):
                task, decision_task = prompt.with_dislikes(task), prompt.with_dislikes(decision_task)
            task, part_task = with_language(task, benchmark), with_language(prompt.PART_TASK, benchmark)
        return cls(
            template=task.replace("{rule}", rule),
            chunk_size=chunk_size or WHOLE_EVENTS,
            part_template=part_task.replace("{rule}", prompt.part_rule_in_words(benchmark.signals, topics)),
            decision_template=with_language(decision_task, benchmark).replace("{rule}", rule),
            shows_times=benchmark.has_times,
            schema=schema and prompt.schema_for(task, schema),
        )

    def requests(self, history: History, rounds: Rounds = ()) -> list[Request]:
        is_long = self._needs_a_decision(history)
        if not rounds and is_long:
            return [
                self.request_about(
                    part, self.part_template, self.schema and prompt.ANSWER_SCHEMA, with_times=self.shows_times
                )
                for part in chunks(history, self.chunk_size)
            ]
        if not rounds:
            parts = chunks(history, self.chunk_size) or [history]
            return [self.request_about(part, self.template, self.schema, with_times=self.shows_times) for part in parts]
        if is_long and len(rounds) == 1:
            return self._decision_requests(history, rounds[0])
        return []

    def read_replies(self, history: History, rounds: Rounds) -> Answer:
        answer = super().read_replies(history, rounds)
        if len(rounds) > 1 and rounds[1]:
            [decision] = rounds[1]
            return _decided(history, _with_each_item_once(answer), decision)
        return answer

    def later_load(self, history: History) -> Load:
        """The size of a decision is a rule of thumb."""
        if self._needs_a_decision(history):
            return Load(1, _DECISION_CHARACTERS, _DECISION_TOKENS)
        return Load()

    def _needs_a_decision(self, history: History) -> bool:
        """With a parser, every request is the team's own. The parts' answers are then merged by name."""
        return len(history) > self.chunk_size and self.parser is None

    def _decision_requests(self, history: History, part_replies: Sequence[str]) -> list[Request]:
        """There is nothing to decide where the parts have no topics."""
        topics = _with_each_item_once(read_replies(part_replies, history.catalogue.positions)).interests
        if not topics:
            return []
        schema = prompt.schema_for(self.decision_template, prompt.DECISION_SCHEMA)
        return [Request(self._decision_prompt(history, topics), schema, _DECISION_TOKENS)]

    def _decision_prompt(self, history: History, topics: list[Interest]) -> str:
        items, flags = history.signal_flags()
        ids = np.array([history.catalogue.ids[item] for item in items.tolist()])
        totals = flags.sum(axis=0)

        def counted(counts: np.ndarray) -> str:
            return ", ".join(f"{counts[signal]} {name}" for signal, name in enumerate(SIGNALS) if totals[signal])

        lines = [
            f"{number}. {quoted(topic.name)}: {counted(flags[np.isin(ids, topic.item_ids)].sum(axis=0))}"
            for number, topic in enumerate(topics, start=1)
        ]
        return self.decision_template.replace("{totals}", counted(totals)).replace("{topics}", "\n".join(lines))


def _with_each_item_once(topics: Answer) -> Answer:
    """An item that recurs may be under another name in another part. It stays with the largest, so counts add up."""
    seen: set[str] = set()
    distinct = []
    for topic in sorted(topics.interests, key=lambda interest: -len(interest.item_ids)):
        if new := [item_id for item_id in topic.item_ids if item_id not in seen]:
            distinct.append(Interest(topic.name, new))
            seen.update(new)
    return dataclasses.replace(topics, stated=distinct)


def _decided(history: History, topics: Answer, reply: str) -> Answer:
    """An interest cites the positives of the topics that it lists by number or name, and a dislike the negatives."""
    items, flags = history.signal_flags()
    only_negative = {history.catalogue.ids[item] for item in items[positives(flags) == 0].tolist()}
    known = {topic.name.casefold(): topic for topic in topics.interests}
    known |= {str(number): topic for number, topic in enumerate(topics.interests, start=1)}

    def chosen_in(entries: list[Any] | None, *, liked: bool) -> Iterator[Interest]:
        for entry in map(decoded, entries or []):
            if isinstance(entry, dict) and isinstance(name := entry.get("interest"), str) and name.strip():
                listed = read_ids(entry["topics"], known) if entry.get("topics") is not None else [name]
                chosen = [known[key] for key in map(str.casefold, listed) if key in known]
                cited = [item for topic in chosen for item in topic.item_ids if (item not in only_negative) == liked]
                yield Interest(name, cited, liked)

    entries = read_list_reply(reply, "interests")
    interests = list(chosen_in(entries, liked=True))
    document = read_json_reply(reply, lambda value: isinstance(value, dict) and "interests" in value)
    disliked = decoded(document.get("dislikes")) if isinstance(document, dict) else None
    dislikes = chosen_in(disliked if isinstance(disliked, list) else None, liked=False)
    is_unparsable = not interests and entries != []
    return Answer(
        [*interests, *dislikes],
        topics.replies + 1,
        topics.unparsable_replies + is_unparsable,
        raw_replies=[*topics.raw_replies, reply],
        unreadable_reply=reply if is_unparsable else topics.unreadable_reply,
    )
