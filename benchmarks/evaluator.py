"""What the evaluator sends and how fast, against a loopback server with 50 ms of latency, and how fast it scores."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gist_data
from benchmarks.common import parser, print_table
from benchmarks.workload import timed
from gist_data.captions.hashtags import offline_hashtags
from gist_data.demo.videos import TOPICS, make_videos
from tests.support.chat_server import ChatServer, topic_judge, topic_profiler

# These were measured with GISTBench's own evaluator, for one history of 1,000 events.
REFERENCE_CHARACTERS = 422_000
REFERENCE_SECONDS = 4.3
INTERESTS = 8


def write_histories(path: Path, videos: pd.DataFrame, *, histories: int, events: int) -> pd.DataFrame:
    """Writes histories in GISTBench's format, and returns the watched events that are on their interests.

    Four events in five are on one of a history's interests.
    """
    rng = np.random.default_rng(0)
    size = histories * events
    user = np.repeat(np.arange(histories), events)
    is_on_interest = rng.random(size) < 0.8
    ranked_topics = rng.random((histories, len(TOPICS))).argsort(axis=1)
    rank = np.where(is_on_interest, rng.integers(INTERESTS, size=size), rng.integers(len(TOPICS), size=size))
    topic = ranked_topics[user, rank]
    by_topic = np.argsort(videos["topic"].to_numpy()).reshape(len(TOPICS), -1)
    item = by_topic[topic, rng.integers(by_topic.shape[1], size=size)]
    is_watched = rng.random(size) < np.where(is_on_interest, 0.8, 0.3)
    rows = pd.DataFrame(
        {
            "user_id": user,
            "object_id": videos["video_id"].to_numpy()[item],
            "object_text": videos["text"].to_numpy()[item],
            "interaction_type": np.where(is_watched, "implicit_positive", "implicit_negative"),
            "interaction_time": 1_770_000_000 + np.arange(size) % events,
        }
    )
    rows.to_csv(path, index=False)
    return rows.assign(topic=topic)[is_on_interest & is_watched]


def requests(folder: Path, videos: pd.DataFrame) -> list[tuple[str, str]]:
    topics = dict(zip(videos["text"], (list(TOPICS)[n] for n in videos["topic"]), strict=True))
    data = folder / "thousands.csv"
    write_histories(data, videos, histories=60, events=1_000)
    rows = []
    with ChatServer(topic_profiler(topics), 0.05) as model, ChatServer(topic_judge(topics), 0.05) as judge:
        # `strict` asks the judge what GISTBench's evaluator does.
        settings = {"protocol": "strict", "base_url": model.url, "concurrency": 32, "results": folder / "results"}
        gist_data.evaluate(data, "start-up", n=1, **settings)  # derives the labels, and loads the libraries
        for name, judging in (("embedding", {}), ("LLM", {"judge": "judge", "judge_base_url": judge.url})):
            model.requests.clear()
            started = time.perf_counter()
            # Count only the scored histories: those with an empty oracle are left out, and would flatter the means.
            count = gist_data.evaluate(data, f"judged by {name}", **settings, **judging)["histories"]
            seconds = (time.perf_counter() - started) / count
            sent = model.requests + judge.requests
            characters = sum(len(request.prompt) for request in sent) / count
            rows.append(
                (
                    f"A 1,000-event history, {name} judge",
                    f"{len(sent) / count:.1f} requests; {characters:,.0f} characters, "
                    f"{characters / REFERENCE_CHARACTERS:.0%} of the reference's; "
                    f"{seconds:.3f} s, {REFERENCE_SECONDS / seconds:.0f} times its rate",
                )
            )
    return rows


def scoring(folder: Path, videos: pd.DataFrame) -> list[tuple[str, str]]:
    data = folder / "large.csv"
    answers = folder / "answers.jsonl"
    liked = write_histories(data, videos, histories=1_000, events=4_000)
    with answers.open("w") as file:
        for user, rows in liked.groupby("user_id"):
            interests = [
                {"interest": list(TOPICS)[n], "item_ids": list(ids)} for n, ids in rows.groupby("topic")["object_id"]
            ]
            print(json.dumps({"user_id": user, "interests": interests}), file=file)
    timing = timed("evaluate", data, "--model", "stored", "--predictions", answers, "--results", folder / "large")
    return [("Scoring 1,000 histories of 4,000 events", str(timing))]


def hashtagged_videos() -> pd.DataFrame:
    videos = make_videos(len(TOPICS) * 200, np.random.default_rng(0))
    videos["text"] = offline_hashtags(videos["caption"].tolist())  # GISTBench's texts are hashtags
    return videos


def main() -> None:
    parser(__doc__).parse_args()
    videos = hashtagged_videos()
    with tempfile.TemporaryDirectory() as folder:
        rows = [*requests(Path(folder), videos), *scoring(Path(folder), videos)]
        print_table(("Measure", "Result"), rows)


if __name__ == "__main__":
    main()
