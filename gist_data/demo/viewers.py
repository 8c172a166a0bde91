"""The simulated users: their planted interests and dislikes, how those drift, and what they watch.

Their taste is a lasting liking for things, and their runs come from a feed that keeps to a session's first topic.
Histories are drawn in other ways, so the demo is a fair test of those.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MONTH_DAYS = 30
_DAY = 86_400
_HOUR = 3_600
_COMMUNITIES = 12
_DRIFTING_COMMUNITIES = 4
_FAVOURITE_WEIGHTS = (0.35, 0.22, 0.13)  # a community's three favourite topics; all topics share the other 0.3
_DRIFTING_SHARE = 0.85  # of the users in a drifting community
_MONTHLY_CHANGE = 0.08  # the chance that a settled user's quirk for a topic is drawn anew
_MID_MONTH_SHARE = 0.25  # of the interests that come or go, those that do so within a month and not at its turn
_EARLIEST_CHANGE, _LATEST_CHANGE = 9, 21  # days
_MOOD_SHARE = 0.25  # of a session's views, those that the feed keeps to the topic of its first
_TASTE_EVENNESS = 0.7  # the gamma shape of a user's liking for each thing within an interest
_SHARED_SHARE = 0.15  # of the liked views
_VIEWS_PER_SESSION = 9
_HOURLY_ACTIVITY = np.array([3, 2, 1, 1, 1, 1, 2, 4, 5, 4, 4, 5, 7, 6, 5, 5, 6, 7, 9, 11, 13, 13, 10, 6])
# These rates are indexed by the user's feeling for the topic: indifferent, interested, or dislikes it.
_FINISH_RATE = np.array([0.22, 0.72, 0.03])
_SKIP_RATE = np.array([0.55, 0.12, 0.90])
_LIKE_RATE = np.array([0.02, 0.18, 0.0])
_REPORT_RATE = np.array([0.002, 0.0, 0.10])


@dataclass(frozen=True)
class Tastes:
    """The planted truth. `dislikes` is users by topics, and the other large arrays months by users by topics."""

    user_ids: list[str]
    interests: NDArray
    first_day: NDArray  # of the month on which an interest is alive
    last_day: NDArray
    dislikes: NDArray
    is_drifting: NDArray


def make_tastes(users: int, topics: int, months: int, rng: np.random.Generator) -> Tastes:
    """Users belong to communities with favourite topics. Most members of some communities move on each month."""
    appeal = rng.permutation(1 / np.arange(6, topics + 6))
    favourites = np.tile(0.3 * appeal / appeal.sum(), (_COMMUNITIES, 1))
    favourite_topics = np.resize(rng.permutation(topics), (_COMMUNITIES, len(_FAVOURITE_WEIGHTS)))
    for weights, community_topics in zip(favourites, favourite_topics, strict=True):
        weights[community_topics] += _FAVOURITE_WEIGHTS
    community = rng.integers(_COMMUNITIES, size=users)
    is_drifting = (community < _DRIFTING_COMMUNITIES) & (rng.random(users) < _DRIFTING_SHARE)
    interest_counts = 1 + np.minimum(rng.poisson(2, users), 5)

    # The top of log weights plus Gumbel noise is a sample without replacement. Keeping the noise keeps the interests.
    quirks = rng.gumbel(size=(users, topics))
    interests = []
    for month in range(-1, months + 1):  # with a month on either side, to know which interests come and go
        current = np.where(is_drifting, (community + 5 * month) % _COMMUNITIES, community)
        interests.append(_top(np.log(favourites[current]) + quirks, interest_counts))
        is_redrawn = rng.random((users, topics)) < np.where(is_drifting, 1, _MONTHLY_CHANGE)[:, None]
        quirks = np.where(is_redrawn, rng.gumbel(size=(users, topics)), quirks)
    before, during, after = (np.array(interests[start : start + months]) for start in range(3))
    starts = ~before & (rng.random(during.shape) < _MID_MONTH_SHARE)
    stops = ~after & ~starts & (rng.random(during.shape) < _MID_MONTH_SHARE)
    change = rng.integers(_EARLIEST_CHANGE, _LATEST_CHANGE, during.shape)
    is_never_liked = ~during.any(axis=0)
    aversions = np.where(is_never_liked, rng.gumbel(size=(users, topics)), -np.inf)
    dislikes = _top(aversions, rng.integers(0, 3, users)) & is_never_liked
    user_ids = [f"u{number:010x}" for number in rng.choice(16**10, users, replace=False)]
    return Tastes(user_ids, during, starts * change, np.where(stops, change, MONTH_DAYS), dislikes, is_drifting)


def make_views(tastes: Tastes, videos: pd.DataFrame, start: pd.Timestamp, rng: np.random.Generator) -> pd.DataFrame:
    """Returns one row for each view, in order of time."""
    users = len(tastes.user_ids)
    activity: NDArray = np.minimum(rng.lognormal(4.4, 0.95, users), 3_000)
    eagerness: NDArray = rng.gamma(2, 0.5, users)  # some press like on everything, and some never do
    appeal = _appeal(users, videos, rng)
    months = []
    for month in range(len(tastes.interests)):
        lengths = rng.poisson(activity * rng.lognormal(0, 0.2, users))
        user = np.repeat(np.arange(users), lengths)
        session, start_second = _sessions(user, rng)
        topic, is_alive = _topics(tastes, month, user, session, start_second // _DAY, rng)
        video = _pick_videos(topic, np.where(is_alive, user, users), appeal, rng)
        is_shown_again = pd.Index(session * len(videos) + video).duplicated()  # which a feed tries to avoid
        video[is_shown_again] = _pick_videos(topic[is_shown_again], np.full(is_shown_again.sum(), users), appeal, rng)
        feeling = is_alive + 2 * tastes.dislikes[user, topic]
        duration = videos["duration_ms"].to_numpy()[video]
        watch = _watch_times(feeling, duration, rng)
        is_liked = rng.random(len(user)) < _LIKE_RATE[feeling] * eagerness[user]
        seconds = month * MONTH_DAYS * _DAY + (start_second + _elapsed(session, watch)) % (MONTH_DAYS * _DAY)
        months.append(
            pd.DataFrame(
                {
                    "uid": np.array(tastes.user_ids)[user],
                    "video_id": videos["video_id"].to_numpy()[video],
                    "ts": start + pd.to_timedelta(seconds, unit="s"),
                    "watch_ms": watch,
                    "duration_ms": duration,
                    "liked": is_liked,
                    "shared": is_liked & (rng.random(len(user)) < _SHARED_SHARE),
                    "reported": rng.random(len(user)) < _REPORT_RATE[feeling],
                }
            )
        )
    return pd.concat(months).sort_values("ts", kind="stable")


def _top(scores: NDArray, count: NDArray) -> NDArray:
    """Marks the `count` highest scores in each row."""
    return (-scores).argsort(axis=1).argsort(axis=1) < count[:, None]


def _feed(interests: NDArray, tastes: Tastes, rng: np.random.Generator) -> NDArray:
    """Returns the recommender's shares by topic: mostly interests, some of everything, and a few dislikes."""
    strength = interests * rng.gamma(5, size=interests.shape)
    shares = 0.65 * strength / strength.sum(axis=1, keepdims=True) + 0.3 / interests.shape[1] + 0.06 * tastes.dislikes
    return shares / shares.sum(axis=1, keepdims=True)


def _topics(
    tastes: Tastes, month: int, user: NDArray, session: NDArray, day: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Returns each view's topic, and whether that is an interest of the user's on that day."""
    interests = tastes.interests[month]
    feed = _feed(interests, tastes, rng)

    def is_out_of_season(topic: NDArray) -> NDArray:
        is_in_season = (tastes.first_day[month, user, topic] <= day) & (day <= tastes.last_day[month, user, topic])
        return interests[user, topic] & ~is_in_season

    topic = _draw_columns(feed, user, rng)
    topic = np.where(is_out_of_season(topic), _draw_columns(feed, user, rng), topic)
    topic = np.where(is_out_of_season(topic), rng.integers(feed.shape[1], size=len(user)), topic)
    topic = np.where(rng.random(len(user)) < _MOOD_SHARE, topic[np.searchsorted(session, session)], topic)
    return topic, interests[user, topic] & ~is_out_of_season(topic)


def _appeal(users: int, videos: pd.DataFrame, rng: np.random.Generator) -> list[tuple[NDArray, NDArray]]:
    """Returns each topic's videos, and their appeal to each user. A last row is for someone indifferent."""
    appeal = []
    for _, topic_videos in videos.groupby("topic"):
        thing = pd.factorize(topic_videos["thing"])[0]
        liking = np.vstack([rng.gamma(_TASTE_EVENNESS, size=(users, thing.max() + 1)), np.ones(thing.max() + 1)])
        appeal.append((topic_videos.index.to_numpy(), liking[:, thing] * topic_videos["popularity"].to_numpy()))
    return appeal


def _pick_videos(
    topic: NDArray, row: NDArray, appeal: list[tuple[NDArray, NDArray]], rng: np.random.Generator
) -> NDArray:
    picked = np.empty(len(topic), dtype=int)
    for index, (topic_videos, weights) in enumerate(appeal):
        picked[topic == index] = topic_videos[_draw_columns(weights, row[topic == index], rng)]
    return picked


def _draw_columns(weights: NDArray, rows: NDArray, rng: np.random.Generator) -> NDArray:
    """Draws a column for each of these rows, in proportion to the row's weights."""
    bounds = np.cumsum(weights / weights.sum(axis=1, keepdims=True))
    width = weights.shape[1]
    return np.clip(np.searchsorted(bounds, rows + rng.random(len(rows))) - rows * width, 0, width - 1)


def _watch_times(feeling: NDArray, duration: NDArray, rng: np.random.Generator) -> NDArray:
    """Draws milliseconds watched. A view is finished, skipped within three seconds, or left in between."""
    outcome, extent = rng.random((2, len(feeling)))
    is_finished = outcome < _FINISH_RATE[feeling]
    is_skipped = outcome > 1 - _SKIP_RATE[feeling]
    finished_ms = duration * (0.85 + 0.6 * extent**3)
    skipped_ms = 300 + 2_600 * extent
    partial_ms = 3_000 + extent * (0.8 * duration - 3_000)
    return np.select([is_finished, is_skipped], [finished_ms, skipped_ms], partial_ms).astype(int)


def _sessions(user: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Returns each view's session, and the second of the month at which that starts."""
    opens_session = (np.diff(user, prepend=-1) != 0) | (rng.random(len(user)) < 1 / _VIEWS_PER_SESSION)
    session = np.cumsum(opens_session) - 1
    count = opens_session.sum()
    hours = rng.choice(24, count, p=_HOURLY_ACTIVITY / _HOURLY_ACTIVITY.sum())
    starts = _DAY * rng.integers(MONTH_DAYS, size=count) + _HOUR * hours + rng.integers(_HOUR, size=count)
    return session, starts[session]


def _elapsed(session: NDArray, watch_ms: NDArray) -> NDArray:
    """Returns seconds into the session. Each view starts when the last one ends."""
    spent = watch_ms // 1000 + 1
    elapsed = np.cumsum(spent) - spent
    return elapsed - elapsed[np.searchsorted(session, session)]
