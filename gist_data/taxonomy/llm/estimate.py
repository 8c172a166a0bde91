"""What labelling would send, worked out with no embedding and no request."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gist_data.llm.cost import CHARACTERS_A_TOKEN
from gist_data.taxonomy.clusters import fragment_count
from gist_data.taxonomy.llm import design, labelling
from gist_data.taxonomy.llm.verdicts import text_key
from gist_data.taxonomy.model import FIT_TEXTS, Category

_FRAGMENTS_PER_CATEGORY = 4
_TOKENS_PER_ANSWER = 7
_ANSWERS_PER_CLUSTER = 3  # designing writes a subject, a name and a parent
_INSTRUCTION_CHARACTERS = 500
_CHARACTERS_AROUND_A_TEXT = 7


@dataclass(frozen=True)
class Estimate:
    items: int
    requests: int
    input_tokens: int
    output_tokens: int


def estimate_labelling(
    texts: Sequence[str],
    *,
    count: int,
    categories: Sequence[Category] | int | None,
    designs_them: bool,
    kept: Collection[str],
) -> Estimate:
    """`texts` are the distinct common ones, commonest first. `categories` is the taxonomy, or its size if known."""
    new_texts = [text for text in texts[:count] if text_key(text) not in kept]
    requests, characters, answers = 0, 0.0, 0
    clusters = fragment_count(min(len(texts), FIT_TEXTS), categories if isinstance(categories, int) else None)
    if designs_them:
        requests = math.ceil(clusters / design.CLUSTERS_A_REQUEST) + 1
        shown = min(clusters * design.EXAMPLES, len(texts))
        characters = shown * _mean_length(texts, design.EXAMPLE_CHARACTERS) + requests * _INSTRUCTION_CHARACTERS
        answers = _ANSWERS_PER_CLUSTER * clusters
    if not isinstance(categories, Sequence):
        typical = Category(1, "A typical name", "Its parent", "a subject")
        categories = [typical] * (categories or math.ceil(clusters / _FRAGMENTS_PER_CATEGORY))
    for labelled in (len(new_texts), labelling.checked_count(len(new_texts))):
        batches = math.ceil(labelled / labelling.ITEMS_A_REQUEST)
        requests += batches
        characters += batches * len(labelling.label_question(categories).prompt_for([]))
        characters += labelled * _mean_length(new_texts, labelling.ITEM_CHARACTERS)
        answers += labelled
    return Estimate(len(new_texts), requests, math.ceil(characters / CHARACTERS_A_TOKEN), _TOKENS_PER_ANSWER * answers)


def _mean_length(texts: Sequence[str], limit: int) -> float:
    return sum(min(len(text), limit) + _CHARACTERS_AROUND_A_TEXT for text in texts) / max(len(texts), 1)
