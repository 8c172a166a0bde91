"""The simulated users: their planted interests and dislikes, how those drift, and what they watch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MONTH_DAYS = 30
_COMMUNITIES, _DRIFTING_COMMUNITIES = 12, 4
_HOURLY_ACTIVITY = np.array([3, 2, 1, 1, 1, 1, 2, 4, 5, 4, 4, 5, 7, 6, 5, 5, 6, 7, 9, 11, 13, 13, 10, 6])
# By the user's feeling for the topic: none, interested, dislikes it.
_FINISH_RATE = np.array([0.22, 0.72, 0.03])
_SKIP_RATE = np.array([0.55, 0.12, 0.90])
_LIKE_RATE = np.array([0.02, 0.18, 0.0])
_REPORT_RATE = np.array([0.002, 0.0, 0.10])


@dataclass(frozen=True)
class Tastes:
    """The truth. `interests` is months by users by topics, and `dislikes` users by topics."""

    user_ids: list[str]
    interests: NDArray
    dislikes: NDArray
    is_drifting: NDArray


def make_tastes(users: int, topics: int, months: int, rng: np.random.Generator) -> Tastes:
    """Users belong to communities with favourite topics. Most members of some communities move on each month."""
    appeal = rng.permutation(1 / np.arange(6, topics + 6))
    favourites = np.tile(0.3 * appeal / appeal.sum(), (_COMMUNITIES, 1))
    for weights, own in zip(favourites, np.resize(rng.permutation(topics), (_COMMUNITIES, 3)), strict=True):
        weights[own] += (0.35, 0.22, 0.13)
    community = rng.integers(_COMMUNITIES, size=users)
    is_drifting = (community < _DRIFTING_COMMUNITIES) & (rng.random(users) < 0.85)
    count = 1 + np.minimum(rng.poisson(2, users), 5)

    luck = rng.gumbel(size=(users, topics))
    interests = []
    for month in range(months):
        current = np.where(is_drifting, (community + 5 * month) % _COMMUNITIES, community)
        interests.append(_top(np.log(favourites[current]) + luck, count))
        is_redrawn = rng.random((users, topics)) < np.where(is_drifting, 1, 0.08)[:, None]
        luck = np.where(is_redrawn, rng.gumbel(size=(users, topics)), luck)
    is_free = ~np.any(interests, axis=0)
    dislikes = _top(np.where(is_free, rng.gumbel(size=(users, topics)), -np.inf), rng.integers(0, 3, users)) & is_free
    user_ids = [f"u{number:010x}" for number in rng.choice(16**10, users, replace=False)]
    return Tastes(user_ids, np.array(interests), dislikes, is_drifting)


def make_views(tastes: Tastes, videos: pd.DataFrame, start: pd.Timestamp, rng: np.random.Generator) -> pd.DataFrame:
    """One row a view, in order of time."""
    users, topics = len(tastes.user_ids), tastes.dislikes.shape[1]
    activity: NDArray = np.minimum(rng.lognormal(4.4, 0.95, users), 3_000)
    eagerness: NDArray = rng.gamma(2, 0.5, users)  # some press like on everything, and some never do
    months = []
    for month, interests in enumerate(tastes.interests):
        lengths = rng.poisson(activity * rng.lognormal(0, 0.2, users))
        user = np.repeat(np.arange(users), lengths)
        topic = np.repeat(
            np.tile(np.arange(topics), users), rng.multinomial(lengths, _feed(interests, tastes, rng)).ravel()
        )
        order = np.lexsort((rng.random(len(user)), user))
        topic = topic[order]
        video = _pick_videos(topic, videos, rng)
        feeling = interests[user, topic] + 2 * tastes.dislikes[user, topic]
        duration = videos["duration_ms"].to_numpy()[video]
        watch = _watch_times(feeling, duration, rng)
        is_liked = rng.random(len(user)) < _LIKE_RATE[feeling] * eagerness[user]
        seconds = month * MONTH_DAYS * 86_400 + _session_times(user, watch, rng)
        months.append(
            pd.DataFrame(
                {
                    "uid": np.array(tastes.user_ids)[user],
                    "video_id": videos["video_id"].to_numpy()[video],
                    "ts": start + pd.to_timedelta(seconds, unit="s"),
                    "watch_ms": watch,
                    "duration_ms": duration,
                    "liked": is_liked,
                    "shared": is_liked & (rng.random(len(user)) < 0.15),
                    "reported": rng.random(len(user)) < _REPORT_RATE[feeling],
                }
            )
        )
    return pd.concat(months).sort_values("ts", kind="stable")


def _top(scores: NDArray, count: NDArray) -> NDArray:
    return (-scores).argsort(axis=1).argsort(axis=1) < count[:, None]


def _feed(interests: NDArray, tastes: Tastes, rng: np.random.Generator) -> NDArray:
    """What the recommender shows: mostly interests, some of everything, and disliked topics that it keeps trying."""
    strength = interests * rng.gamma(5, size=interests.shape)
    shares = 0.65 * strength / strength.sum(axis=1, keepdims=True) + 0.3 / interests.shape[1] + 0.06 * tastes.dislikes
    return shares / shares.sum(axis=1, keepdims=True)


def _pick_videos(topic: NDArray, videos: pd.DataFrame, rng: np.random.Generator) -> NDArray:
    picked = np.empty(len(topic), dtype=int)
    for index, own in videos.groupby("topic"):
        chances = own["popularity"] / own["popularity"].sum()
        picked[topic == index] = rng.choice(own.index, (topic == index).sum(), p=chances)
    return picked


def _watch_times(feeling: NDArray, duration: NDArray, rng: np.random.Generator) -> NDArray:
    fate, extent = rng.random((2, len(feeling)))
    outcomes = [fate < _FINISH_RATE[feeling], fate > 1 - _SKIP_RATE[feeling]]
    partly = 3_000 + extent * (0.8 * duration - 3_000)
    return np.select(outcomes, [duration * (0.85 + 0.6 * extent**3), 300 + 2_600 * extent], partly).astype(int)


def _session_times(user: NDArray, watch_ms: NDArray, rng: np.random.Generator) -> NDArray:
    """Seconds into the month. In a session, each view starts when the last one ends."""
    opens_session = (np.diff(user, prepend=-1) != 0) | (rng.random(len(user)) < 1 / 9)
    session, count = np.cumsum(opens_session) - 1, opens_session.sum()
    hours = rng.choice(24, count, p=_HOURLY_ACTIVITY / _HOURLY_ACTIVITY.sum())
    starts = 86_400 * rng.integers(MONTH_DAYS, size=count) + 3_600 * hours + rng.integers(3_600, size=count)
    spent = watch_ms // 1000 + 1
    elapsed = np.cumsum(spent) - spent
    return (starts[session] + elapsed - elapsed[opens_session][session]) % (MONTH_DAYS * 86_400)
