"""What the simulated users would say of themselves: their region, and their answers to a survey."""

import numpy as np
import pandas as pd

from gist_data.demo.videos import TOPICS
from gist_data.demo.viewers import Tastes

_REGIONS = {"North": 0.45, "South": 0.3, "East": 0.15, "West": 0.096, "Islands": 0.004}
_SURVEYED = 400
_STRANGERS = 8  # respondents who are not in the log
_FORGOTTEN_SHARE = 0.25
_ASIDE_SHARE = 0.3
_WORDINGS = ("{topic}", "{topic}", "{topic} videos", "anything about {topic}", "{thing}", "I love {thing}")
_ASIDES = ("memes", "whatever my friends send", "celebrity gossip", "the news", "nothing much", "tax advice")


def make_regions(tastes: Tastes, rng: np.random.Generator) -> pd.DataFrame:
    """Each region leans to some topics. One is too small to be named."""
    leanings = rng.lognormal(0, 0.8, (tastes.dislikes.shape[1], len(_REGIONS)))
    chances = tastes.interests[-1] @ (leanings / leanings.mean(axis=0)) * list(_REGIONS.values())
    region = (chances / rng.exponential(size=chances.shape)).argmax(axis=1)
    return pd.DataFrame({"uid": tastes.user_ids, "region": np.array(list(_REGIONS))[region]})


def make_survey(tastes: Tastes, rng: np.random.Generator) -> pd.DataFrame:
    """Answers from the last month's planted interests. People forget some, use their own words, and add others."""
    rows = []
    topics = list(TOPICS)
    for user in rng.permutation(len(tastes.user_ids))[:_SURVEYED]:
        interests = rng.permutation(np.flatnonzero(tastes.interests[-1, user]))
        recalled: list[str] = []
        for topic in interests:
            if not recalled or rng.random() > _FORGOTTEN_SHARE:  # nobody forgets all of their interests
                recalled.append(topics[topic])
        answers = [
            rng.choice(_WORDINGS).format(topic=name.lower(), thing=rng.choice(TOPICS[name]["plain"]))
            for name in recalled
        ]
        if rng.random() < _ASIDE_SHARE:
            answers.append(rng.choice(_ASIDES))
        rows += [(tastes.user_ids[user], answer) for answer in answers]
    rows += [(f"signed-out-{number}", rng.choice(topics)) for number in range(_STRANGERS)]
    return pd.DataFrame(rows, columns=["user", "interest"]).assign(source="simulated")
