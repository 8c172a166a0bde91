"""Asks for a history's interests chunk by chunk, and reads the answers."""

import dataclasses
from pathlib import Path
from typing import Any

from gist_data.evaluation.data.history import Catalogue, History
from gist_data.evaluation.profilers.asking import Asking, Request, Rounds
from gist_data.evaluation.profilers.shown import chunks
from gist_data.evaluation.tasks.interests.answers import Answer, read_documents, read_predictions, read_replies
from gist_data.evaluation.tasks.interests.prompt import ANSWER_SCHEMA, CHUNK_SIZE

_REPLY_TOKENS_AN_EVENT = 3
_REPLY_TOKENS_A_REQUEST = 20


class InterestsAsking(Asking[Answer]):
    """Asks about each chunk of a history alone, and merges the answers by name."""

    usual_chunk_size = CHUNK_SIZE

    def requests(self, history: History, rounds: Rounds = ()) -> list[Request]:
        if rounds:
            return []
        return [self.request_about(chunk, self.template, ANSWER_SCHEMA) for chunk in chunks(history, self.chunk_size)]

    def read_replies(self, history: History, rounds: Rounds) -> Answer:
        replies, known_ids = rounds[0], history.catalogue.positions
        if self.parser is None:
            return read_replies(replies, known_ids)
        parsed = list(map(self.parser.parse, replies))
        answer = read_documents([part.result for part in parsed], known_ids)
        unreadable = (part.in_words for part in parsed if read_documents([part.result], known_ids).unparsable_replies)
        return dataclasses.replace(answer, raw_replies=replies, unreadable_reply=next(unreadable, None))

    def read_result(self, history: History, result: Any) -> Answer:
        return read_documents([result], history.catalogue.positions)

    def read_predictions(self, path: Path, catalogue: Catalogue) -> dict[str, Answer]:
        return read_predictions(path, catalogue.positions)

    def request_about(
        self, events: History, template: str, schema: dict[str, Any] | None, *, with_times: bool = False
    ) -> Request:
        prompt = self.prompt_about(events, template, with_times=with_times)
        tokens = _REPLY_TOKENS_AN_EVENT * len(events) + _REPLY_TOKENS_A_REQUEST
        return Request(prompt, None if self.parser else schema, tokens)


class NewestFirstAsking(InterestsAsking):
    """Chunks start at the newest event and run backwards, as GISTBench's do."""

    def requests(self, history: History, rounds: Rounds = ()) -> list[Request]:
        return super().requests(history.part(slice(None, None, -1)), rounds)
