import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gist_data.evaluation.tasks.interests.answers import Interest, merged, read_documents, read_replies

ANSWER = '[{"interest": "Chess", "item_ids": ["11", "12"]}]'
WHOLE = f'{{"interests": {ANSWER}}}'
DRAFT = '{"interests": [{"interest": "Golf", "item_ids": ["13"]}]}'
FORMAT = '{"interests": [{"interest": "<name>", "item_ids": ["<id>"]}]}'


@pytest.mark.parametrize(
    "reply",
    [
        ANSWER,
        f"Here you are:\n```json\n{ANSWER}\n```\nAnything else?",
        f'<think>Maybe [{{"interest": "Golf"}}]?</think>{ANSWER}',
        f'{ANSWER}<think>Or [{{"interest": "Golf"}}]?</think>',
        f'Maybe [{{"interest": "Golf"}}]?</think>{ANSWER}',
        '[{"interest": "Chess", "item_ids": [11, 12.0]}]',
        f'{{"result": {{"interests": {ANSWER}}}}}',
        '[{"interest": "Chess", "item_ids": ["11", "12",],},]',
        '[{"interest": "Chess", "item_ids": ["11", "12", "1',
        '[{"interest": "Chess", "item_ids": [11, 12, 1',
        '[{"interest": "Chess", "item_ids": ["11", "12"]}, {"interest": "Go',
        f"You want:\n```json\n{FORMAT}\n```\nFilled in:\n```\n{WHOLE}\n```",
        f"{WHOLE}\nThat follows {FORMAT}.",
        f"```json\n{DRAFT}\n```\nNo, rather:\n```json\n{WHOLE}\n```",
        f"{DRAFT} or better {ANSWER}",
        f"{DRAFT}{WHOLE}",
        WHOLE + '\nAlso: {"dislikes": [{"interest": "Golf", "item_ids": ["13"]}]}',
        f"{DRAFT[:-9]}... wait, again: {WHOLE}",
        f"{WHOLE}\nOr perhaps {DRAFT[:-4]}",
        f'{WHOLE}\nI left out [13, 14] and {{"interest": "Golf"}}, so these are [].\n{{"confidence": 0.9}}',
        f"See [1 of 3) and {{these}}:\n{ANSWER}",
        "At [2026-03-01 10:00] it began. " * 50 + WHOLE,
        DRAFT + "\n{'interests': [{'interest': 'Chess', 'item_ids': ['11', '12']}]}",
        '{"interest": "Chess", "item_ids": ["11"]}\n{"interest": "Chess", "item_ids": ["12"]}',
        json.dumps({"interests": ANSWER}),
        json.dumps({"interests": [ANSWER[1:-1]]}),
        json.dumps(WHOLE),
        json.dumps({"interests": json.dumps(ANSWER)}),
        json.dumps({"interests": '{"interest": "Chess", "item_ids": [11]}, {"interest": "Chess", "item_ids": [12]}'}),
        WHOLE + '\nFormat: {"interests": [...]}',
        WHOLE + '\nFormat: {"interests": [{"interest": <name>, "item_ids": [<id>, ...]}]}',
        WHOLE + '\nFormat: {"interests": [{"interest": "name", "item_ids": ["id1", "id2"]}]}',
        f"{WHOLE}<think>Or {DRAFT}?</think> That is all.",
        f'{{"interests": {ANSWER}, "rejected": [{{"interest": "Golf", "item_ids": ["13"]}}]}}',
        f'{{"draft": {DRAFT}, "final": {WHOLE}}}',
        f'[TOOL_CALLS][{{"name": "answer", "arguments": {DRAFT}}}, {{"name": "answer", "arguments": {WHOLE}}}]',
        json.dumps({"function": {"name": "answer", "arguments": WHOLE}}),
        f'{{"type": "tool_use", "name": "answer", "input": {WHOLE}}}',
        '{"Interests": [{"Interest": "Chess", "itemIds": ["11", "12"]}]}',
        *(
            json.dumps([{"interest": "Chess", "item_ids": ids}])
            for ids in ("(11, 12)", "{11, 12}", "11 and 12", json.dumps('["11", "12"]'))
        ),
        *(
            json.dumps([{"interest": "Chess", "item_ids": ids}])
            for ids in ('["11", "12"]', "['11', '12']", "[11, 12]", ["11, 12"], "11; 12", "11 12", [["11"], {"id": 12}])
        ),
    ],
)
def test_untidy_replies_are_read_as_far_as_they_honestly_can_be(reply):
    assert read_replies([reply], {"11", "12"}).interests == [Interest("Chess", ["11", "12"])]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("[]", "empty"),
        ('{"interests": []}', "empty"),
        (DRAFT + ' On checking: {"interests": [], "note": "too few"}', "empty"),
        ('{"interests": "[]"}', "empty"),
        (FORMAT, "unparsable"),
        ("", "unparsable"),
        ("Sorry.", "unparsable"),
        (f"<think>{ANSWER}", "unparsable"),
    ],
)
def test_replies_with_no_interest(reply, status):
    assert read_replies([reply]).status == status


def test_an_id_with_a_comma_or_a_space_is_not_split():
    reply = json.dumps([{"interest": "Chess", "item_ids": ["a, b", "c d", "made up"]}])
    assert read_replies([reply], {"a, b", "c d", "c"}).interests[0].item_ids == ["a, b", "c d", "made up"]


@given(st.text() | st.text('[]{}":,interst_d1 '))
def test_no_reply_raises(reply):
    assert read_replies([reply, "[["]).replies == 2


def test_a_deeply_nested_reply_does_not_raise():
    assert read_replies(["[]", "[" * 5_000]).replies == 2


def test_chunks_are_merged_by_name_and_long_names_are_cut():
    parts = [Interest("Chess!", ["2"]), Interest("chess", ["1", "2"]), Interest("one two three four five six", [])]
    assert merged(parts) == [Interest("Chess!", ["1", "2"]), Interest("one two three four five", [])]


@pytest.mark.parametrize(
    ("returned", "names"),
    [
        (np.array(["Chess", "Golf"]), ["Chess", "Golf"]),
        (pd.DataFrame({"interest": ["Chess", "Golf"]}), ["Chess", "Golf"]),
        ([Interest("Chess", None), "Golf", None], ["Chess", "Golf"]),
        ({"tags": ["Chess", "Golf"]}, ["Chess", "Golf"]),
        ({"Chess": ["11", "12"]}, []),
    ],
)
def test_names_are_found_in_what_a_function_returns_and_ids_are_no_names(returned, names):
    assert [interest.name for interest in read_documents([returned]).with_bare_names().interests] == names


@pytest.mark.parametrize(
    "tags",
    [("<thought>", "</thought>"), ("[THINK]", "[/THINK]"), ("<Thinking>", "</Thinking>"), ("◁think▷", "◁/think▷")],
)
def test_a_draft_in_the_reasoning_is_no_answer(tags):
    draft = tags[0] + '[{"interest": "draft", "item_ids": ["1"]}]'
    assert read_replies([draft]).status == "unparsable"
    [interest] = read_replies([draft + tags[1] + '[{"interest": "final", "item_ids": ["2"]}]']).interests
    assert interest.name == "final"


@pytest.mark.parametrize("turn", ['"7", ', "'7', ", '"7"]}, {"interest": "cats", "item_ids": [', '"7" '])
def test_a_reply_that_loops_gives_what_it_says(turn):
    [interest] = read_replies(
        [('{"interests": [{"interest": "cats", "item_ids": ["1", ' + turn * 60_000)[:200_000]]
    ).interests
    assert (interest.name, interest.item_ids) == ("cats", ["1", "7"])
