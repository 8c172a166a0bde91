"""Scripted profilers that know each text's true topic, and are right or wrong in one known way."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from gist_data import Event, Interest
from gist_data.evidence import SIGNALS, EvidenceRule
from gist_data.storage.files import content_seed
from gist_data.text.phrases import phrases

RULE = EvidenceRule()


def signal_counts(events):
    distinct = Counter(signal for _, signal in {(event.item_id, event.signal) for event in events})
    return np.array([distinct[signal] for signal in SIGNALS])


def liked_ids(events):
    return sorted({event.item_id for event in events if event.signal.endswith("positive")})


@dataclass
class Readers:
    """Each public method is a profiler."""

    topic_of: dict
    area_of: dict
    other_words: dict = field(default_factory=dict)
    vague_names: tuple = (
        "interesting things",
        "popular content",
        "fun stuff",
        "daily life",
        "hobbies",
        "various posts",
    )

    def _by_topic(self, events, topic_of=None):
        groups = defaultdict(list)
        for event in events:
            groups[topic_of(event) if topic_of else self.topic_of[event.text]].append(event)
        return dict(sorted(groups.items()))

    def right(self, events, topic_of=None):
        totals = signal_counts(events)
        return [
            Interest(topic, liked_ids(topic_events))
            for topic, topic_events in self._by_topic(events, topic_of).items()
            if RULE.is_interest(signal_counts(topic_events), totals)
        ]

    def dislikes(self, events):
        totals = signal_counts(events)
        return [
            Interest(topic, sorted({event.item_id for event in topic_events}), liked=False)
            for topic, topic_events in self._by_topic(events).items()
            if RULE.is_disliked(signal_counts(topic_events), totals)
        ]

    def _renamed(self, events, name_of):
        return [
            Interest(name_of(index, interest), interest.item_ids) for index, interest in enumerate(self.right(events))
        ]

    def in_other_words(self, events):
        return self._renamed(events, lambda _, interest: self.other_words[interest.name][len(events) % 2])

    def split_in_two(self, events):
        return [
            part
            for interest in self.right(events)
            for part in (
                [
                    Interest(interest.name, interest.item_ids[::2]),
                    Interest(f"more {interest.name}", interest.item_ids[1::2]),
                ]
                if len(interest.item_ids) >= 6
                else [interest]
            )
        ]

    def wrong_about(self, share):
        topics = sorted(self.area_of)

        def topic_of(event):
            luck, true = content_seed(event.text), self.topic_of[event.text]
            others = [topic for topic in topics if topic != true]
            return others[luck // 1_000 % len(others)] if luck % 1_000 < 1_000 * share else true

        return lambda events: self.right(events, topic_of)

    def misses_every_second(self, events):
        return self.right(events)[::2]

    def reads_skips_as_views(self, events):
        viewed = [
            event._replace(signal="implicit_positive") if event.signal.endswith("negative") else event
            for event in events
        ]
        return self.right(viewed)

    def ignores_negatives(self, events):
        return self.right([event for event in events if event.signal.endswith("positive")])

    def counts_repeats(self, events):
        numbered = [event._replace(item_id=f"{event.item_id} {number}") for number, event in enumerate(events)]
        return [
            Interest(interest.name, [item.split()[0] for item in interest.item_ids])
            for interest in self.right(numbered)
        ]

    def parents_only(self, events):
        by_area = defaultdict(list)
        for interest in self.right(events):
            by_area[self.area_of[interest.name]] += interest.item_ids
        return [Interest(area, item_ids) for area, item_ids in by_area.items()]

    def topic_and_parent(self, events):
        return self.right(events) + self.parents_only(events)

    def cites_three(self, events):
        return [Interest(interest.name, interest.item_ids[:3]) for interest in self.right(events)]

    def explicit_only(self, events):
        return self.right([event for event in events if event.signal.startswith("explicit")])

    def vague(self, events):
        return self._renamed(events, lambda index, _: self.vague_names[(len(events) + index) % len(self.vague_names)])

    def keywords(self, events):
        def frequent_words(_, interest):
            texts = (event.text for event in events if event.item_id in interest.item_ids)
            words = Counter(word for text in texts for word in phrases(text) if " " not in word)
            return " ".join(word for word, _ in words.most_common(5)) or interest.name

        return self._renamed(events, frequent_words)

    def cites_everything_liked(self, events):
        return [Interest(interest.name, liked_ids(events)) for interest in self.right(events)]

    def cites_everything(self, events):
        return [Interest(interest.name, [event.item_id for event in events]) for interest in self.right(events)]


def obedient_model(topic_of):
    """A script for the chat server that does what each prompt says, and words a topic anew for every part."""
    readers = Readers(topic_of, {})

    def counts_in(text):
        found = {signal: int(count) for count, signal in re.findall(r"(\d+) (\w+licit_\w+)", text)}
        return np.array([found.get(signal, 0) for signal in SIGNALS])

    def decide(prompt):
        topics = defaultdict(dict)
        for number, name, counts in re.findall(r'^(\d+)\. (".*"): (.*)$', prompt, re.M):
            topics[json.loads(name).removesuffix(" posts")][int(number)] = counts_in(counts)
        totals = counts_in(re.search(r"^All of the user's activity: .*", prompt, re.M)[0])
        chosen = [name for name, parts in topics.items() if RULE.is_interest(sum(parts.values()), totals)]
        return [{"interest": name, "topics": list(topics[name])} for name in chosen]

    def script(request):
        if request.prompt.startswith("Decide"):
            return {"interests": decide(request.prompt)}
        events = [Event(item, text, signal, None) for item, signal, text in request.events]
        if "only a part" in request.prompt:
            ending = " posts" if content_seed(request.prompt) % 2 else ""
            interests = [
                Interest(name + ending, [e.item_id for e in topic_events])
                for name, topic_events in readers._by_topic(events).items()
            ]
        else:
            interests = readers.right(events)
        if "item_ids" not in request.prompt:
            return {"interests": [interest.name for interest in interests]}
        return {"interests": [{"interest": interest.name, "item_ids": interest.item_ids} for interest in interests]}

    return script


def name_judge(request):
    """A script that takes a name for the categories whose name it holds."""
    name = json.loads(re.search(r'have the interest ("[^"]*")', request.prompt)[1])
    listed = re.findall(r'^(\d+)\. ("[^"]*")', request.prompt, re.M)
    return {"categories": [int(number) for number, category in listed if json.loads(category) in name]}


def knowing_judge(topic_of, area_of):
    """A function for `judged` that takes a name for a topic, an area or everything, whatever its case."""

    def judge(names, texts):
        subjects = [{topic_of[text].lower(), area_of[topic_of[text]].lower(), "videos"} for text in texts]
        return [[n for n, known in enumerate(subjects) if name.lower() in known] for name in names]

    return judge


def blind_judge(judge):
    """A script for the chat server that gives such a function's verdicts, and splits prose at its commas."""

    def script(request):
        if profile := re.search(r'^Profile: (".*")$', request.prompt, re.M):
            likes, _, dislikes = json.loads(profile[1]).partition(" but not ")
            is_profile = likes.startswith("Likes ")
            likes = likes.removeprefix("Likes ").split(", ") if is_profile else []
            return {"is_profile": is_profile, "likes": likes, "dislikes": dislikes.split(", ") if dislikes else []}
        names = {letter: json.loads(name) for letter, name in re.findall(r'^([A-Z])\. (".*")$', request.prompt, re.M)}
        texts = list(map(json.loads, re.findall(r'^\d+\. (".*")$', request.prompt, re.M)))
        return {
            letter: {"subjects": "several" if "," in names[letter] else "one", "items": [n + 1 for n in positions]}
            for letter, positions in zip(names, judge(list(names.values()), texts), strict=True)
        }

    return script
