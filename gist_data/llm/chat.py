"""Chat requests to an OpenAI-compatible endpoint. A reply is stored as it arrives, unless it holds no answer."""

import functools
import re
import threading
from collections.abc import Callable
from typing import Any

from gist_data.config import Endpoint
from gist_data.credentials import masked, redacted
from gist_data.errors import CheckFailedError, GistError, RequestFailedError
from gist_data.llm.cost import Budget, Price, Usage, billed_tokens, reported_tokens
from gist_data.llm.failures import Failure, NoAnswerError
from gist_data.llm.json_blocks import is_looping
from gist_data.llm.options import CAPS, SCHEMA, Options
from gist_data.llm.reply import CUT_ENDINGS, TRIES_WHILE_BLANK, Reply, answer_text, holds_an_answer, read_message
from gist_data.llm.reply_format import RequestIdentity
from gist_data.llm.reply_store import ReplyStore, RunScope
from gist_data.llm.server import FAILURES_BEFORE_GIVING_UP, Response, Server
from gist_data.llm.target import KEY_OPTION, OPENAI_URL, Target
from gist_data.llm.text import encodable, without_reasoning
from gist_data.llm.truncation import LOWEST_CAP, CutPrompts
from gist_data.storage.cache import Cache
from gist_data.storage.files import digest

_MORE_ROOM = 4  # times the default cap, for a reply that it cut
_LONGEST_MODEL_NAME = 200

Schema = dict[str, Any] | None


class Chat:
    def __init__(
        self,
        endpoint: Endpoint,
        replies: Cache,
        *,
        max_tokens: int,
        sampling: dict[str, Any] | None = None,
        scope: RunScope | None = None,
        overflow_fix: str = "Give the server a longer context.",
        cut_prompt_fix: str = "send shorter prompts",
        cap_option: str = "max_tokens",
        key_option: str = KEY_OPTION,
        price: Price | None = None,
        budget: Budget | None = None,
        expects_answers: bool = True,
    ) -> None:
        """`max_tokens` is a default, which is raised for a reply that it cuts. The endpoint's own cap never is.

        A chat that `expects_answers` stops the run when none of its first replies holds one.
        """
        self.endpoint = endpoint
        self.target = Target(endpoint, key_option)
        self.server = Server(self.target, overflow_fix=overflow_fix)
        self.price = price
        self.usage = Usage()
        self.replies = replies
        self.store = ReplyStore(replies, scope)
        self._budget = budget or Budget()
        self._cap, self._cap_option = endpoint.max_tokens or max_tokens, cap_option
        self._may_raise_cap = not endpoint.max_tokens and endpoint.extra_body.keys().isdisjoint(CAPS)
        self._options = Options(
            endpoint, {"max_tokens": self._cap, **(sampling or {})}, is_openai=self.target.public_url == OPENAI_URL
        )
        self._left_out_of_replies: set[str] = set()
        self._cut_prompts = CutPrompts(self._count_tokens)
        self._cut_prompt_fix = cut_prompt_fix
        self._expects_answers = expects_answers
        self._has_an_answer = False
        self._lock = threading.Lock()

    @property
    def identity(self) -> str:
        """Returns a digest that is the same for chats which would give the same replies."""
        return digest(self.target.public_url, self.endpoint.model, self._options.values | self.target.additions)

    @property
    def sent(self) -> dict[str, Any]:
        """Returns what went with the prompts whose replies were used, without any secret."""
        left_out = frozenset(self._left_out_of_replies) or self._options.left_out
        return {
            "url": self.target.public_url,
            "model": self.endpoint.model,
            "system": self.target.system,
            "body": masked(self._options.body(None, left_out)),
            "headers": sorted(self.endpoint.headers),
            "refused_options": sorted(left_out - set(CAPS)),
        }

    def has_reply(self, content: Any, schema: Schema = None, *, repeat: int = 0) -> bool:
        return self.store.find(self._request(content, schema, repeat)) is not None

    def forget(self, content: Any, schema: Schema = None) -> None:
        self.store.remove(self._request(content, schema))

    def ask(self, content: Any, schema: Schema = None, *, read: Callable[[str], Any] = str, repeat: int = 0) -> Any:
        """Returns what `read` makes of the reply's text. If that raises RequestFailedError, the reply is not stored."""
        return self.ask_for_reply(content, schema, read=lambda reply: read(reply.text), repeat=repeat)

    def ask_for_reply(
        self, content: Any, schema: Schema = None, *, read: Callable[[Reply], Any], repeat: int = 0
    ) -> Any:
        request = self._request(content, schema, repeat)
        stored = self.store.find(request)
        reply = stored or self._answered(content, schema)
        with self._lock:
            self._has_an_answer = True
            self.usage.add(reply)
            self._left_out_of_replies.update(reply.left_out)
        outcome = read(reply)
        if not stored:
            self.store.add(request, reply)
        self.store.note_use(request, reply)
        return outcome

    def _request(self, content: Any, schema: Schema, repeat: int = 0) -> RequestIdentity:
        options = self._options.values | self.target.additions
        return RequestIdentity(self.target.public_url, self.endpoint.model, options, schema, content, repeat)

    def _answered(self, content: Any, schema: Schema) -> Reply:
        """Asks again where that can help. The reply counts the tokens and the time of all its tries."""
        tries = [self._send(content, schema, self._cap)]
        while len(tries) < TRIES_WHILE_BLANK and not (tries[-1].is_cut_off or _holds_an_answer(tries[-1], schema)):
            tries.append(self._send(content, schema, self._cap))
        cap = self._cap
        if tries[-1].is_cut_off and self._may_raise_cap and not is_looping(tries[-1].text):
            try:
                tries.append(self._send(content, schema, _MORE_ROOM * cap))
                cap *= _MORE_ROOM
            except _NoRoomError:
                self._may_raise_cap = False
        totals = {
            "input_tokens": sum(reply.input_tokens for reply in tries),
            "output_tokens": sum(reply.output_tokens for reply in tries),
            "seconds": sum(reply.seconds or 0 for reply in tries),
        }
        reply = tries[-1].model_copy(update=totals)
        if _holds_an_answer(reply, schema):
            return reply
        raise self._unanswered(NoAnswerError(self._why_no_answer(reply, tries=len(tries), cap=cap)), reply)

    def _why_no_answer(self, reply: Reply, *, tries: int, cap: int) -> str:
        if reply.is_cut_off:
            cap = next(filter(None, map(self.endpoint.extra_body.get, CAPS)), cap)
            return f"a reply that was cut off at {cap} tokens, before its answer (raise {self._cap_option})"
        if reply.has_reasoning_field or reply.text.strip():
            return f"{tries} replies with reasoning and no answer (raise {self._cap_option}, or check the server)"
        return f"{tries} blank replies (check the server)"

    def _send(self, content: Any, schema: Schema, cap: int) -> Reply:
        try:
            (completion, seconds), body, left_out = self._post(content, schema, cap)
            choice = completion["choices"][0]
            text, reasoning = read_message(choice)
        except Failure as failure:
            raise self._explained(failure, content, cap) from None
        # Some gateways report every ending as "stop".
        used_the_cap = reported_tokens(completion).get("completion_tokens") == self._cap_in(body)
        is_cut_off = str(choice.get("finish_reason")).lower() in CUT_ENDINGS or (
            used_the_cap and not without_reasoning(text)
        )
        if schema:
            text = answer_text(text, reasoning, is_cut_off=is_cut_off)
        input_tokens, output_tokens = billed_tokens(body, completion)
        secrets, model = self.target.secrets_in_a_reply, completion.get("model")
        reply = Reply(
            text=redacted(text, secrets),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            is_cut_off=is_cut_off,
            left_out=sorted(left_out),
            model=encodable(redacted(str(model), secrets)[:_LONGEST_MODEL_NAME]) if model else None,
            seconds=seconds,
            has_reasoning_field=bool(reasoning),
        )
        tokens = reported_tokens(completion).get("prompt_tokens")
        if tokens and isinstance(content, str) and self._cut_prompts.is_cut(content, tokens, system=self.target.system):
            cause = (
                f"a prompt that the server cut to {tokens:,} tokens (give it a longer context, as "
                f"OLLAMA_CONTEXT_LENGTH does for Ollama, or {self._cut_prompt_fix})"
            )
            raise self._unanswered(RequestFailedError(cause), reply)
        return reply

    def _post(self, content: Any, schema: Schema, cap: int) -> tuple[Response, dict[str, Any], frozenset[str]]:
        """Returns the response, the body that worked, and the options that this body went without."""
        system = [{"role": "system", "content": self.target.system}] if self.target.system else []
        request = {"model": self.endpoint.model, "messages": [*system, {"role": "user", "content": content}]}
        on_trial: set[str] = set()  # left out of this request, to see whether that helps
        while True:
            if self._budget.is_spent:
                raise RequestFailedError("the budget is spent")
            left_out = self._options.left_out | on_trial
            body = request | self._options.body(schema, left_out, cap)
            try:
                response = self.server.post("/chat/completions", body, pay=functools.partial(self._pay, body))
            except Failure as failure:
                if self._options.learn_refusal(failure, body):
                    continue
                if not self._options.may_refuse_schema(failure, body):
                    raise
                on_trial.add(SCHEMA)
                continue
            for option in on_trial:
                self._options.leave_out(option)
            with self._lock:
                self.usage.requests += 1
            return response, body, left_out

    def _count_tokens(self, prompt: str) -> int | None:
        try:
            response, *_ = self._post(prompt, None, LOWEST_CAP)
        except (Failure, RequestFailedError):
            return None
        return reported_tokens(response.document).get("prompt_tokens")

    def _explained(self, failure: Failure, content: Any, cap: int) -> Exception:
        if cap > self._cap and (failure.is_bad_request or failure.is_overflow or failure.is_over_any_minutes_limit):
            return _NoRoomError()
        # llama.cpp refuses images with HTTP 500.
        is_refused = failure.is_bad_request or (failure.status == 500 and re.search("image", failure.body, re.I))
        if is_refused and not isinstance(content, str) and not (self._has_an_answer or self.server.has_answered):
            return GistError(
                f"{self.target.public_url} refuses images for '{self.endpoint.model}' (HTTP {failure.status}: "
                f"{self.server.detail_of(failure)}). Name a vision model, on a server that takes images."
            )
        return self.server.explained(failure)

    def _unanswered(self, error: RequestFailedError, reply: Reply) -> GistError:
        """Stops a run in which nothing is answered, before it has paid for every history."""
        with self._lock:
            self.usage.input_tokens += reply.input_tokens
            self.usage.output_tokens += reply.output_tokens
            self.server.failures.append(str(error))
            is_hopeless = not self._has_an_answer and len(self.server.failures) >= FAILURES_BEFORE_GIVING_UP
        if not (is_hopeless and self._expects_answers):
            return error
        return CheckFailedError(
            f"None of the first {FAILURES_BEFORE_GIVING_UP} requests to {self.endpoint.model} got an answer, so "
            f"nothing is scored. The last ended with {error}."
        )

    def _cap_in(self, body: dict[str, Any]) -> int:
        return next((body[name] for name in CAPS if name in body), self._cap)

    def _pay(self, body: dict[str, Any], completion: Any) -> None:
        """A request that timed out is taken to have run to its cap."""
        input_tokens, output_tokens = billed_tokens(body, completion)
        if completion is None:
            output_tokens = self._cap_in(body)
        if self.price:
            self._budget.spend(self.price.of(input_tokens, output_tokens))
        if completion is None and self._budget.is_spent:
            raise RequestFailedError("the budget is spent")


class _NoRoomError(Exception):
    """The server does not take the raised cap."""


def _holds_an_answer(reply: Reply, schema: Schema) -> bool:
    return holds_an_answer(reply.text, is_cut_off=reply.is_cut_off, is_json=bool(schema))
