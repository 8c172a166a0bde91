"""Finds groups of items that share a subject, from their embeddings and the graph of their nearest neighbours.

Nothing here has a random start. The thresholds hold for centred vectors, which makes them carry between models.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gist_data.engine.cores import side_by_side
from gist_data.text.embeddings import unit

_NEIGHBOURS = 10
_SMOOTHING_ROUNDS = 2
_SELF_WEIGHT = 0.3  # an item's own direction counts this much beside its neighbours' in smoothing
_FRAGMENTS_PER_ROOT = 1.8  # the number of fragments is this times the square root of the number of items
_ITEMS_PER_FRAGMENT = 4
_SAME_SUBJECT = 0.75  # the least affinity at which two groups merge
_LEAST_COHESION = 0.46
_ENOUGH_COHESION = 0.63
_GENERALITY_ALLOWED = 0.02
_GENERALITY_OF_A_NICHE = 0.75
_FEWEST_SUBJECTS = 2
_VECTORS_PER_BLOCK = 1_000


@dataclass(frozen=True)
class Fragments:
    """Clusters that are finer than any subject. `links` weighs the neighbour links between each two."""

    of_item: NDArray
    links: NDArray
    direction_sums: NDArray
    vector_sums: NDArray

    def joined(self, kept: int, merged: int) -> "Fragments":
        """Returns the fragments with `merged` joined into `kept`, which must be the lower number."""
        return Fragments(
            of_item=np.where(self.of_item == merged, kept, self.of_item - (self.of_item > merged)),
            links=_joined_rows(_joined_rows(self.links, kept, merged).T, kept, merged),
            direction_sums=_joined_rows(self.direction_sums, kept, merged),
            vector_sums=_joined_rows(self.vector_sums, kept, merged),
        )


def fragment_count(items: int, categories: int | None) -> int:
    natural = min(int(_FRAGMENTS_PER_ROOT * math.sqrt(items)), items // _ITEMS_PER_FRAGMENT)
    return max(natural, 2 * (categories or 1))


def find_fragments(vectors: NDArray, *, categories: int | None) -> Fragments:
    """Clusters the items finely. Each is first pulled towards its neighbours, which removes one text's quirks."""
    directions = unit(vectors - vectors.mean(axis=0))
    graph = _neighbour_graph(directions)
    smoothed = directions
    for _ in range(_SMOOTHING_ROUNDS):
        smoothed = unit(unit(graph @ smoothed) + _SELF_WEIGHT * directions)
    fragment = ward_clusters(smoothed, fragment_count(len(vectors), categories))
    members = _membership(fragment)
    return Fragments(fragment, (members @ graph @ members.T).toarray(), members @ directions, members @ vectors)


def find_subjects(fragments: Fragments, *, categories: int | None) -> list[NDArray]:
    """Returns the items of each subject. Fragments merge, the closest first, and groups with no subject are dropped.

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
    most_distinct = np.sort(np.argsort(-distinctness, kind="stable")[:count])
    return [np.flatnonzero(groups.of_item == index) for index in most_distinct]


def ward_clusters(vectors: NDArray, count: int) -> NDArray:
    """Clusters unit vectors by Ward's method, and returns each one's cluster number, from 0 to below `count`."""
    from scipy.cluster.hierarchy import fcluster, ward  # slow to import
    from scipy.spatial.distance import squareform

    if len(vectors) < 2:
        return np.zeros(len(vectors), dtype=int)
    cosines = squareform(vectors @ vectors.T, checks=False)
    tree = ward(np.sqrt(np.maximum(2 - 2 * cosines, 0)))
    return fcluster(tree, count, "maxclust") - 1


def nearest_neighbours(vectors: NDArray, count: int) -> NDArray:
    """Returns the `count` nearest of each unit vector, in no order. The vector itself is among them."""
    blocks = np.array_split(vectors, math.ceil(len(vectors) / _VECTORS_PER_BLOCK))

    def nearest(block: NDArray) -> NDArray:
        return np.argpartition(-block @ vectors.T, count - 1, axis=1)[:, :count].copy()  # or the whole would be kept

    return np.concatenate(list(side_by_side(nearest, blocks)))


def neighbour_count(items: int) -> int:
    return min(_NEIGHBOURS, math.ceil(math.sqrt(items) / 2))


def _neighbour_graph(directions: NDArray) -> sparse.csr_array:
    count = min(neighbour_count(len(directions)) + 1, len(directions))
    rows = np.repeat(np.arange(len(directions)), count)
    columns = nearest_neighbours(directions, count).ravel()
    weights = np.maximum((directions[rows] * directions[columns]).sum(axis=1), 0) * (rows != columns)
    graph = sparse.csr_array((weights, (rows, columns)), (len(directions), len(directions)))
    return (graph + graph.T) / 2


def _membership(group: NDArray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(group), dtype=np.float32), (group, np.arange(len(group)))))


def _affinity(groups: Fragments) -> NDArray:
    """Returns how many times more two groups are linked than by chance, times the cosine of their centres."""
    links = groups.links
    centres = unit(groups.direction_sums)
    volumes = np.maximum(links.sum(axis=1), 1e-9)
    affinity = links * volumes.sum() / np.outer(volumes, volumes) * np.maximum(centres @ centres.T, 0)
    np.fill_diagonal(affinity, -1)
    return affinity


def _distinctness(groups: Fragments) -> NDArray:
    """Scores 0 or more for a group with a subject. One that resembles the average item needs more cohesion."""
    generality = unit(groups.vector_sums) @ unit(groups.vector_sums.sum(axis=0))
    if np.median(generality) > _GENERALITY_OF_A_NICHE:  # in a catalogue of films, every group resembles it
        return _cohesion(groups.links) - _LEAST_COHESION
    return _cohesion(groups.links) - np.clip(generality - _GENERALITY_ALLOWED, _LEAST_COHESION, _ENOUGH_COHESION)


def _cohesion(links: NDArray) -> NDArray:
    """Returns the share of each group's links that stay inside it, from 0 for as many as by chance to 1 for all."""
    volumes = np.maximum(links.sum(axis=1), 1e-9)
    by_chance = volumes / volumes.sum()
    return (np.diag(links) / volumes - by_chance) / np.maximum(1 - by_chance, 1e-9)


def _joined_rows(table: NDArray, kept: int, merged: int) -> NDArray:
    joined = np.delete(table, merged, axis=0)
    joined[kept] += table[merged]
    return joined
