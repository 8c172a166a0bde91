"""Marks every step of a history. Names are read as under `tags`."""

from collections.abc import Sequence
from statistics import fmean

from gist_data.errors import RequestFailedError
from gist_data.evaluation.data.benchmark import Case
from gist_data.evaluation.profilers.shown import history_lines
from gist_data.evaluation.tasks.interests.protocols.tags import Tags
from gist_data.evaluation.tasks.stream.asking import StreamAsking, Updates
from gist_data.evaluation.tasks.stream.measures import f1_of, measures_of
from gist_data.evaluation.tasks.stream.outcome import StepDetail, StreamOutcome
from gist_data.evaluation.tasks.stream.steps import SteppedHistory, Stream


class Marker:
    def __init__(self, tags: Tags, asking: StreamAsking) -> None:
        self._tags = tags
        self._asking = asking

    def mark(
        self, cases: Sequence[Case], streams: Sequence[Stream], answers: Sequence[Updates | RequestFailedError]
    ) -> list[StreamOutcome]:
        names = [
            self._names(stream, updates) if isinstance(updates, Updates) else []
            for stream, updates in zip(streams, answers, strict=True)
        ]
        self._tags.prepare([name for by_step in names for of_a_step in by_step for name in of_a_step])
        outcomes = []
        for case, stream, updates, by_step in zip(cases, streams, answers, names, strict=True):
            try:
                if isinstance(updates, RequestFailedError):
                    raise updates
                outcomes.append(self._outcome(case, stream, updates, by_step))
            except RequestFailedError as failure:  # the model's or the judge's
                outcomes.append(StreamOutcome.failed(case, failure))
        return outcomes

    def _names(self, stream: Stream, updates: Updates) -> list[list[str]]:
        """Returns each step's likes. A dislike earns nothing and costs nothing."""
        profiles = (
            self._tags.reader.read(step.answer.with_bare_names().stated, stream.history) for step in updates.steps
        )
        return [[interest.name for interest in profile.likes] for profile in profiles]

    def _category(self, name: str) -> int | None:
        reading = self._tags.reading(name)
        return reading.best if reading.is_close else None

    def _outcome(self, case: Case, stream: Stream, updates: Updates, names: list[list[str]]) -> StreamOutcome:
        category_names = self._tags.benchmark.category_names
        answers = [step.answer.with_bare_names() for step in updates.steps]
        named = [list(map(self._category, of_a_step)) for of_a_step in names]
        scores = [
            0.0 if answer.status == "unparsable" else f1_of(categories, truth)
            for answer, categories, truth in zip(answers, named, stream.truth, strict=True)
        ]
        details = [
            StepDetail(
                end=stream.history.ends[number],
                status=answers[number].status,
                truth=sorted(category_names[category] for category in stream.truth[number]),
                named=[
                    (name, None if category is None else category_names[category])
                    for name, category in zip(names[number], named[number], strict=True)
                ],
                state=step.state,
                state_length=step.state_length,
                were_notes_cut=step.were_notes_cut,
            )
            for number, step in enumerate(updates.steps)
        ]
        statuses = [answer.status for answer in answers]
        characters, afresh_characters = self._characters(stream.history, updates)
        return StreamOutcome.of(
            case,
            status=next(status for status in ("unparsable", "answered", "empty") if status in statuses),
            replies=len(answers),
            unparsable_replies=statuses.count("unparsable"),
            raw_replies=[reply for answer in answers for reply in answer.raw_replies],
            unreadable_reply=next(filter(None, (answer.unreadable_reply for answer in answers)), None),
            scores={"score": fmean(scores), **measures_of(stream.topics, stream.truth, named)},
            step_scores=scores,
            kinds=sorted(stream.topics),
            characters=characters,
            afresh_characters=afresh_characters,
            cut_notes=sum(step.were_notes_cut for step in updates.steps),
            steps=details,
            planted={kind: category_names[topic] for kind, topic in stream.topics.items()},
        )

    def _characters(self, history: SteppedHistory, updates: Updates) -> tuple[int, int]:
        """Returns what was read and written, and what reading all events so far at each step would have taken."""
        is_chat_model = bool(updates.steps[0].answer.raw_replies)
        instructions = len(self._asking.prompt_with(history.part(slice(0)), "")) if is_chat_model else 0
        spent = afresh = all_events = last_state = 0
        for number, step in enumerate(updates.steps):
            events = history.step(number)
            if is_chat_model:
                new_events = len(self._asking.prompt_with(events, "")) - instructions
                written = len(step.answer.raw_replies[0])
            else:
                new_events, written = len(history_lines(events)), step.state_length
            all_events += new_events
            spent += instructions + last_state + new_events + written
            afresh += instructions + all_events + max(written - step.state_length, 0)
            last_state = step.state_length
        return spent, afresh
