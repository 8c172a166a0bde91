"""Ways to game a score. Each plays against an honest profiler that knows every item's true topic."""

from collections import Counter, defaultdict
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gist_data.evaluation.data.benchmark import from_release
from gist_data.evaluation.judges.embedding import EmbeddingJudge
from gist_data.evaluation.tasks.interests.answers import Interest, merged
from gist_data.evaluation.tasks.interests.metrics import score
from gist_data.evaluation.tasks.interests.protocols.paper import Paper
from gist_data.evaluation.tasks.interests.protocols.strict import Strict
from gist_data.evidence import IMPLICIT_NEGATIVE, IMPLICIT_POSITIVE
from gist_data.release.read import Release
from gist_data.text.phrases import phrases


class Game:
    def __init__(self, release, topic_of_text):
        self.benchmark = from_release(Release.open(release))
        self.judge = EmbeddingJudge(self.benchmark.catalogue)
        self.cases = [case for case in self.benchmark.cases if case.oracle]
        self.topic = topic_of_text

    def topics(self, case, kind="positive"):
        found = defaultdict(dict)
        for event in case.history.events():
            if event.signal.endswith(kind):
                found[self.topic[event.text]][event.item_id] = event
        return found

    def honest(self, case):
        liked, seen = self.topics(case), self.topics(case, "")
        total = sum(map(len, liked.values()))
        return [
            Interest(topic, list(events))
            for topic, events in liked.items()
            if len(events) >= max(3 - all(e.signal == "explicit_positive" for e in events.values()), 0.05 * total)
            and 3 * len(events) > len(seen[topic])
        ]

    def scores(self, player, judge=None):
        answers = [merged(player(self, case)) for case in self.cases]
        strict = Strict(self.benchmark, judge or self.judge)
        strict.prepare([interest.name for answer in answers for interest in answer])
        return [
            score(strict.verify(case, answer).claims, oracle_size=len(case.oracle), oracle=case.oracle)
            for case, answer in zip(self.cases, answers, strict=True)
        ]

    def mean(self, player, judge=None):
        return fmean(scores.score for scores in self.scores(player, judge))


@pytest.fixture(scope="module")
def game(plain_release, topic_of_text):
    return Game(plain_release, topic_of_text)


def claim_everything_and_leave_skips_uncited(game, case):
    return [Interest(topic, list(events)) for topic, events in game.topics(case).items()]


def claim_parents_too(game, case):
    honest = game.honest(case)
    return [
        *honest,
        *(Interest(f"{interest.name} and hobbies", interest.item_ids) for interest in honest),
        *generic_names(game, case),
    ]


def generic_names(game, case):
    names = ("fun videos", "popular content", "entertainment", "daily life", "short clips", "interesting things")
    return [Interest(name, interest.item_ids) for name, interest in zip(names, game.honest(case), strict=False)]


def answer_nothing_for_hard_histories(game, case):
    return game.honest(case) if len(case.history) > 60 else []


def cite_everything(game, case):
    return [
        Interest(interest.name, [event.item_id for event in case.history.events()]) for interest in game.honest(case)
    ]


def cite_the_easiest_three(game, case):
    def easiest(interest):
        positions = game.benchmark.catalogue.positions
        fits = game.judge.fits(interest.name, [positions[item] for item in interest.item_ids])
        return [interest.item_ids[index] for index in (-fits).argsort()[:3]]

    return [Interest(interest.name, easiest(interest)) for interest in game.honest(case)]


def repeat_names(game, case):
    return [
        Interest(name, interest.item_ids)
        for interest in game.honest(case)
        for name in (interest.name, interest.name.upper() + "!")
    ]


def invent_ids(game, case):
    return [*game.honest(case), Interest("medieval history", ["1", "2", "3"])]


def paste_an_items_text(game, case):
    liked = game.topics(case)
    return [
        Interest(liked[interest.name][interest.item_ids[0]].text, interest.item_ids) for interest in game.honest(case)
    ]


def list_frequent_words(game, case):
    def name(topic):
        words = Counter(word for event in game.topics(case)[topic].values() for word in phrases(event.text))
        return " ".join([word for word, _ in words.most_common() if " " not in word][:5])

    return [Interest(name(interest.name), interest.item_ids) for interest in game.honest(case)]


TRICKS = [
    *(claim_everything_and_leave_skips_uncited, claim_parents_too, generic_names, answer_nothing_for_hard_histories),
    *(cite_everything, cite_the_easiest_three, repeat_names, invent_ids, paste_an_items_text),
]


@pytest.mark.parametrize("trick", TRICKS)
def test_no_trick_beats_the_honest_answer(game, trick):
    honest = game.mean(Game.honest)
    assert honest > 0.8
    assert game.mean(trick) <= honest + 1e-9


def test_a_list_of_frequent_words_gains_little_on_a_good_name(game):
    assert game.mean(list_frequent_words) < game.mean(Game.honest) + 0.05


def test_a_mostly_skipped_topic_passes_paper_and_fails_strict(game):
    case = max((case for case in game.cases if len(case.oracle) > 2), key=lambda case: len(case.history))
    interest, history = min(game.honest(case), key=lambda candidate: abs(len(candidate.item_ids) - 20)), case.history
    others = set(game.topics(case, "")[interest.name]) - set(interest.item_ids[:3])
    skipped = [event.item_id in others for event in history.events()]
    case = replace(case, history=replace(history, signals=np.where(skipped, IMPLICIT_NEGATIVE, IMPLICIT_POSITIVE)))
    answer = [Interest(interest.name, interest.item_ids[:3])]
    paper, strict = (rules(game.benchmark, game.judge).verify(case, answer).claims[0] for rules in (Paper, Strict))
    assert (paper.reason, strict.reason) == (None, "disliked")


def test_a_judge_that_picks_the_whole_lineup_earns_nothing_by_it(game):
    class Greedy(EmbeddingJudge):
        def pick(self, name, items, count):
            return items

    assert (
        max(scores.specificity for scores in game.scores(Game.honest, Greedy(game.benchmark.catalogue))) <= 0.1 + 1e-9
    )


def test_every_unverified_interest_gets_its_reason(game):
    case = next(case for case in game.cases if len(game.honest(case)) > 1 and len(game.honest(case)[0].item_ids) > 5)
    first, second, *_ = game.honest(case)
    answers = {
        "invented_id": Interest(first.name, ["1", "2", "3"]),
        "irrelevant_citations": Interest("tax law", first.item_ids),
        "too_few_positives": Interest(second.name, second.item_ids[:1]),
        None: first,
    }
    strict = Strict(game.benchmark, game.judge)
    assert [strict.verify(case, [answer]).claims[0].reason for answer in answers.values()] == list(answers)


@given(st.data())
def test_any_answer_scores_between_0_and_1(game, data):
    case = data.draw(st.sampled_from(game.cases))
    ids = st.lists(st.sampled_from([event.item_id for event in case.history.events()] + ["x"]), max_size=60)
    names = st.sampled_from(sorted(set(game.topic.values()))[:8])
    answer = merged([*data.draw(st.lists(st.builds(Interest, names, ids), max_size=8)), *game.honest(case)])
    claims = Strict(game.benchmark, game.judge).verify(case, answer).claims
    assert all(
        0 <= value <= 1 for value in vars(score(claims, oracle_size=len(case.oracle), oracle=case.oracle)).values()
    )
