"""Finds the JSON values in a text, among prose and fences, also where they are malformed or cut off."""

import contextlib
import json
import re
from dataclasses import dataclass
from typing import Any

import json_repair
from pydantic_core import from_json

_OPENING = re.compile(r"""\{\s*(?:["'“}]|\w+\s*:|//|$)|\[\s*(?:["'“\[\]{\d-]|//|$)""")
_FIRST_KEY = re.compile(r"""(?:\[\s*)?\{\s*["']\w+["']""")
_STRUCTURE = re.compile(r'"(?:[^"\\\n]|\\.)*"|[\[\]{}]|```')
_PLACEHOLDER = re.compile(r"<[^<>]{1,40}>|\.\.\.|…|(string|name|interest([ _]name)?|(item[ _]?)?id)[ _]?\d?", re.I)
_BARE_PLACEHOLDER = re.compile(r"(?<=[\[,:])\s*(<[^<>\"]{1,40}>|\.\.\.|…)(?=\s*[\]},])")
_ARGUMENTS = ("arguments", "parameters", "input", "schema")
_LONG_REPAIR, _MOST_LONG_REPAIRS = 500, 30  # characters, and how many such blocks of one text are worth the time
_LOOP_SAMPLE, _TURNS_OF_A_LOOP = 200, 4
_LONGEST_REPAIR = 16_000  # characters; repairing takes quadratic time


@dataclass(frozen=True)
class Block:
    value: Any
    start: int
    is_complete: bool  # its brackets close
    opens_a_line: bool  # unlike the brackets within a sentence


def json_blocks(text: str) -> list[Block]:
    """Returns the JSON values in order, without those that only restate the format, as {"name": "<name>"} does."""
    text = _encoded_within(text)
    blocks, position, long_repairs = [], 0, 0
    while long_repairs < _MOST_LONG_REPAIRS and (opening := _OPENING.search(text, position)):
        start, is_complete = opening.start(), True
        try:
            value, position = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            position, is_complete = _end_of_block(text, start)
            long_repairs += not is_complete or position - start > _LONG_REPAIR
            written = text[start:position].rstrip()
            value = None if _is_sketch_of_format(written) else _repaired(written)
        if isinstance(value, dict | list) and not _is_format(value):
            opens_a_line = not text[max(start - 20, 0) : start].rpartition("\n")[2].strip()
            blocks.append(Block(_arguments_of_call(value), start, is_complete, opens_a_line))
    return blocks


def decoded(value: Any) -> Any:
    """Returns the list or object that a model wrote as a string, as in "[1, 2]". Any other value stays as it is."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{", "```", '"[', '"{'))):
        return value
    values = [block.value for block in json_blocks(value.strip())]
    if len(values) > 1 and all(isinstance(entry, dict) for entry in values):
        return values  # a list without its brackets
    return values[0] if values else value


def leaves_of(value: Any) -> list[Any]:
    """Returns the texts and numbers in a JSON value, at any depth."""
    leaves, waiting = [], [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict | list):
            waiting.extend(node.values() if isinstance(node, dict) else node)
        else:
            leaves.append(node)
    return leaves


def is_looping(text: str) -> bool:
    """Says whether a model repeats itself to the end of the text."""
    return text.count(text[-_LOOP_SAMPLE:]) >= _TURNS_OF_A_LOOP


def _encoded_within(text: str) -> str:
    """Returns the text inside, where all of it is one JSON string."""
    with contextlib.suppress(ValueError):
        if text.startswith('"'):
            return json.loads(text)
    return text


def _end_of_block(text: str, start: int) -> tuple[int, bool]:
    """Returns where a block ends, and whether its brackets close.

    One that stays open ends at a fence, or where the model begins anew.
    """
    depth, end = 0, len(text)
    for token in _STRUCTURE.finditer(text, start):
        if token[0] == "```":
            end = token.start()
            break
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end(), True
    if first_key := _FIRST_KEY.match(text, start):
        again = text.find(first_key[0], first_key.end(), end)
        return (end if again < 0 else again), False
    # A bracket in the prose, as in "[1 of 3)", must not swallow the answer on a later line.
    later = re.compile(r"^[\[{]", re.M).search(text, start + 1, end)
    return (later.start() if later and text[start] == "[" else end), False


def _repaired(text: str) -> Any:
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            if error.pos >= len(text) or error.msg.startswith("Unterminated string"):
                with contextlib.suppress(ValueError):
                    return from_json(_without_cut_value(text), allow_partial=True)
        return json_repair.loads(_without_cut_value(_without_loop(text)[:_LONGEST_REPAIR]))
    except (ValueError, RecursionError):
        return None


def _without_cut_value(text: str) -> str:
    """A value that the end cut through could be read as another: 123 for 12345."""
    last_closer = max(text.rfind("]"), text.rfind("}"))
    if last_closer >= 0 and not re.search(r'["\[{]', text[last_closer:]):
        return text
    return re.sub(r'(?<=[\[,:])\s*("[^"]*|[\w.-]+)$', "", text)


def _without_loop(text: str) -> str:
    """Cuts a looping text after the loop's second turn."""
    if not is_looping(text):
        return text
    ending = text[-_LOOP_SAMPLE:]
    return text[: text.find(ending, text.find(ending) + 1) + len(ending)]


def _is_format(value: Any) -> bool:
    """Says whether the value holds nothing but placeholders, or is a JSON schema."""
    if isinstance(value, dict) and value.get("type") == "object" and "required" in value:
        return True
    leaves = leaves_of(value)
    return bool(leaves) and all(isinstance(leaf, str) and _PLACEHOLDER.fullmatch(leaf) for leaf in leaves)


def _is_sketch_of_format(written: str) -> bool:
    """Says whether it has placeholders outside quotes, as {"names": [...]} does.

    A repair would turn that into an answer.
    """
    try:
        return _is_format(json.loads(_BARE_PLACEHOLDER.sub('"..."', written)))
    except (ValueError, RecursionError):
        return False


def _arguments_of_call(value: Any) -> Any:
    """A server that does not parse tool calls leaves them in the text. Of a list of calls, the last counts."""
    call = value[-1] if isinstance(value, list) and value else value
    if isinstance(call, dict) and isinstance(call.get("function"), dict):
        call = call["function"]
    if isinstance(call, dict) and "name" in call:
        arguments = decoded(next(filter(None, map(call.get, _ARGUMENTS)), None))
        if isinstance(arguments, dict | list):
            return arguments
    return value
