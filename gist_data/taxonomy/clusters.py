"""Finds groups of items that share a subject, from their embeddings and the graph of their nearest neighbours.

Nothing here has a random start. The thresholds hold for centred vectors, which makes them carry between models.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.text.embeddings import unit

_NEIGHBOURS = 10
_SMOOTHING_ROUNDS = 2
_OWN_WEIGHT = 0.3
_FRAGMENTS_A_ROOT = 1.8  # times the square root of the items
_ITEMS_A_FRAGMENT = 4
_SAME_SUBJECT = 0.75  # the least affinity at which two groups merge
_LEAST_COHESION, _ENOUGH_COHESION = 0.46, 0.63
_GENERALITY_ALLOWED, _GENERALITY_OF_A_NICHE = 0.02, 0.75
_FEWEST_SUBJECTS = 2


@dataclass(frozen=True)
class Fragments:
    """Clusters that are finer than any subject. `links` weighs the neighbour links between each two."""

    of_item: NDArray
    links: NDArray
    direction_sums: NDArray
    vector_sums: NDArray

    def joined(self, kept: int, merged: int) -> "Fragments":
        """`kept` is the lower number."""
        return Fragments(
            of_item=np.where(self.of_item == merged, kept, self.of_item - (self.of_item > merged)),
            links=_joined_rows(_joined_rows(self.links, kept, merged).T, kept, merged),
            direction_sums=_joined_rows(self.direction_sums, kept, merged),
            vector_sums=_joined_rows(self.vector_sums, kept, merged),
        )


def fragment_count(items: int, categories: int | None) -> int:
    natural = min(int(_FRAGMENTS_A_ROOT * math.sqrt(items)), items // _ITEMS_A_FRAGMENT)
    return max(natural, 2 * (categories or 1))


def find_fragments(vectors: NDArray, *, categories: int | None) -> Fragments:
    """Each item is first pulled towards its neighbours, which removes what is peculiar to one text."""
    directions = unit(vectors - vectors.mean(axis=0))
    graph = _neighbour_graph(directions)
    smoothed = directions
    for _ in range(_SMOOTHING_ROUNDS):
        smoothed = unit(unit(graph @ smoothed) + _OWN_WEIGHT * directions)
    fragment = ward_clusters(smoothed, fragment_count(len(vectors), categories))
    members = _membership(fragment)
    return Fragments(fragment, (members @ graph @ members.T).toarray(), members @ directions, members @ vectors)


def find_subjects(fragments: Fragments, *, categories: int | None) -> list[NDArray]:
    """The items of each subject. Fragments merge, the closest first, and groups with no subject are dropped.

    Chatter, such as "look what came today", forms clusters too. They resemble the average item, and many of their
    items' neighbours lie outside them.
    """
    groups = fragments
    while len(groups.links) > (categories or _FEWEST_SUBJECTS):
        affinity = _affinity(groups)
        kept, merged = sorted(divmod(int(affinity.argmax()), len(affinity)))
        is_settled = affinity[kept, merged] < _SAME_SUBJECT
        if is_settled and (categories is None or np.count_nonzero(_distinctness(groups) >= 0) <= categories):
            break
        groups = groups.joined(kept, merged)
    distinctness = _distinctness(groups)
    count = categories or max(np.count_nonzero(distinctness >= 0), _FEWEST_SUBJECTS)
    return [
        np.flatnonzero(groups.of_item == index) for index in np.sort(np.argsort(-distinctness, kind="stable")[:count])
    ]


def ward_clusters(vectors: NDArray, count: int) -> NDArray:
    """A number from 0 for each unit vector, in at most `count` clusters."""
    from scipy.cluster.hierarchy import fcluster, ward  # slow to import
    from scipy.spatial.distance import squareform

    if len(vectors) < 2:
        return np.zeros(len(vectors), dtype=int)
    tree = ward(np.sqrt(np.maximum(2 - 2 * squareform(vectors @ vectors.T, checks=False), 0)))
    return fcluster(tree, count, "maxclust") - 1


def nearest_neighbours(vectors: NDArray, count: int) -> NDArray:
    """For each unit vector, the `count` nearest in no order. It is among them itself."""
    blocks = np.array_split(vectors, math.ceil(len(vectors) / 1_000))
    return np.concatenate([np.argpartition(-block @ vectors.T, count - 1, axis=1)[:, :count] for block in blocks])


def _neighbour_graph(directions: NDArray) -> sparse.csr_array:
    count = min(_NEIGHBOURS, math.ceil(math.sqrt(len(directions)) / 2), len(directions) - 1) + 1
    rows, columns = np.repeat(np.arange(len(directions)), count), nearest_neighbours(directions, count).ravel()
    weights = np.maximum((directions[rows] * directions[columns]).sum(axis=1), 0) * (rows != columns)
    graph = sparse.csr_array((weights, (rows, columns)), (len(directions), len(directions)))
    return (graph + graph.T) / 2


def _membership(group: NDArray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(group), dtype=np.float32), (group, np.arange(len(group)))))


def _affinity(groups: Fragments) -> NDArray:
    """How many times more two groups are linked than chance would have it, times the cosine of their centres."""
    links, centres = groups.links, unit(groups.direction_sums)
    volumes = np.maximum(links.sum(axis=1), 1e-9)
    affinity = links * volumes.sum() / np.outer(volumes, volumes) * np.maximum(centres @ centres.T, 0)
    np.fill_diagonal(affinity, -1)
    return affinity


def _distinctness(groups: Fragments) -> NDArray:
    """From 0 up a group has a subject. The more it resembles the average item, the more cohesion that takes."""
    generality = unit(groups.vector_sums) @ unit(groups.vector_sums.sum(axis=0))
    if np.median(generality) > _GENERALITY_OF_A_NICHE:  # in a catalogue of films, every group resembles it
        return _cohesion(groups.links) - _LEAST_COHESION
    return _cohesion(groups.links) - np.clip(generality - _GENERALITY_ALLOWED, _LEAST_COHESION, _ENOUGH_COHESION)


def _cohesion(links: NDArray) -> NDArray:
    """The share of each group's links that stay inside it, from 0 for as many as by chance to 1 for all."""
    volumes = np.maximum(links.sum(axis=1), 1e-9)
    by_chance = volumes / volumes.sum()
    return (np.diag(links) / volumes - by_chance) / np.maximum(1 - by_chance, 1e-9)


def _joined_rows(table: NDArray, kept: int, merged: int) -> NDArray:
    joined = np.delete(table, merged, axis=0)
    joined[kept] += table[merged]
    return joined
