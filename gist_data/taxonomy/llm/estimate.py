"""What labelling would send, worked out with no embedding and no request."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gist_data.llm.cost import CHARACTERS_A_TOKEN
from gist_data.taxonomy.clusters import fragment_count
from gist_data.taxonomy.llm import design, labelling
from gist_data.taxonomy.llm.verdicts import text_key
from gist_data.taxonomy.model import FIT_TEXTS, Category

_FRAGMENTS_A_CATEGORY = 4
_TOKENS_AN_ANSWER = 7
_INSTRUCTION_CHARACTERS, _CHARACTERS_AROUND_A_TEXT = 500, 7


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
    new = [text for text in texts[:count] if text_key(text) not in kept]
    requests, characters, answers = 0, 0.0, 0
    clusters = fragment_count(min(len(texts), FIT_TEXTS), categories if isinstance(categories, int) else None)
    if designs_them:
        requests = math.ceil(clusters / design.CLUSTERS_A_REQUEST) + 1
        shown = min(clusters * design.EXAMPLES, len(texts))
        characters = shown * _mean_length(texts, design.EXAMPLE_CHARACTERS) + requests * _INSTRUCTION_CHARACTERS
        answers = 3 * clusters
    if not isinstance(categories, Sequence):
        typical = Category(1, "A typical name", "Its parent", "a subject")
        categories = [typical] * (categories or math.ceil(clusters / _FRAGMENTS_A_CATEGORY))
    for labelled in (len(new), labelling.checked_count(len(new))):
        batches = math.ceil(labelled / labelling.ITEMS_A_REQUEST)
        requests += batches
        characters += batches * len(labelling.label_question(categories).prompt_for([]))
        characters += labelled * _mean_length(new, labelling.ITEM_CHARACTERS)
        answers += labelled
    return Estimate(len(new), requests, math.ceil(characters / CHARACTERS_A_TOKEN), _TOKENS_AN_ANSWER * answers)


def _mean_length(texts: Sequence[str], limit: int) -> float:
    return sum(min(len(text), limit) + _CHARACTERS_AROUND_A_TEXT for text in texts) / max(len(texts), 1)
