"""A script for the chat server that knows each text's topic, and answers the labelling prompts from that."""

import json
import re
from collections import Counter

from gist_data.storage.files import content_seed


def items_in(prompt):
    """The texts that a labelling prompt asks about, by number."""
    listed = prompt.partition("\n\nItems:\n")[2]
    return {number: json.loads(text) for number, text in re.findall(r'^(\d+)\. (".*")$', listed, re.M)}


def topic_labeller(topic_of_text, area_of_topic, *, error_rate=0.0):
    """An error is another category, drawn anew for each batch."""

    def name_clusters(prompt):
        subjects = {}
        for number, lines in re.findall(r'^(\d+)\. Cluster:((?:\n   ".*")+)', prompt, re.M):
            topics = [topic_of(json.loads(line)) for line in lines.strip().split("\n")]
            [(topic, count)] = Counter(topics).most_common(1)
            subjects[number] = topic if 2 * count >= len(topics) else "none"
        return subjects

    def group_subjects(prompt):
        subjects = [(int(number), json.loads(name)) for number, name in re.findall(r'^(\d+)\. (".*") \(', prompt, re.M)]
        return {"categories": [{"name": name, "parent": area_of_topic[name], "subjects": [n]} for n, name in subjects]}

    def label_items(prompt):
        names = [json.loads(name) for name in re.findall(r'^- ("[^"]*")', prompt, re.M)]

        def label(number, text):
            luck, topic = content_seed(prompt, number), topic_of(text)
            others = [name for name in names if name != topic]
            if luck % 10_000 < 10_000 * error_rate:
                return others[luck // 10_000 % len(others)]
            return topic if topic in names else "none"

        return {number: label(number, text) for number, text in items_in(prompt).items()}

    def topic_of(text):
        """Prompts cut long texts."""
        return topic_of_text.get(text) or next(
            topic for full_text, topic in topic_of_text.items() if full_text.startswith(text)
        )

    def script(request):
        if request.prompt.startswith("Categories:"):
            return label_items(request.prompt)
        return name_clusters(request.prompt) if ". Cluster:" in request.prompt else group_subjects(request.prompt)

    return script
