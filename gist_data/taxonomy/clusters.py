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
_SAME_SUBJECT = 0.7  # the least affinity at which two groups merge
_COHESION_OF_A_SUBJECT = 0.46
_FEWEST_SUBJECTS = 2


@dataclass(frozen=True)
class Fragments:
    """Clusters that are finer than any subject. `links` weighs the neighbour links between each two."""

    of_item: NDArray
    links: NDArray
    direction_sums: NDArray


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
    return Fragments(fragment, (members @ graph @ members.T).toarray(), members @ directions)


def find_subjects(fragments: Fragments, *, categories: int | None) -> list[NDArray]:
    """The items of each subject. Fragments merge, the closest first, and groups with no subject are dropped.

    Chatter, such as "look what came today", forms clusters too, but most of its items' neighbours lie outside them.
    """
    links, sums = fragments.links.astype(np.float64), fragments.direction_sums.astype(np.float64)
    group = np.arange(len(links))
    while len(links) > (categories or _FEWEST_SUBJECTS):
        affinity = _affinity(links, sums)
        kept, merged = sorted(divmod(int(affinity.argmax()), len(affinity)))
        is_settled = affinity[kept, merged] < _SAME_SUBJECT
        subjects = np.count_nonzero(_cohesion(links) >= _COHESION_OF_A_SUBJECT)
        if is_settled and (categories is None or subjects <= categories):
            break
        group = np.where(group == merged, kept, group - (group > merged))
        sums, links = _joined_rows(sums, kept, merged), _joined_rows(_joined_rows(links, kept, merged).T, kept, merged)
    cohesion = _cohesion(links)
    count = categories or max(np.count_nonzero(cohesion >= _COHESION_OF_A_SUBJECT), _FEWEST_SUBJECTS)
    best = np.sort(np.argsort(-cohesion, kind="stable")[:count])
    return [np.flatnonzero(group[fragments.of_item] == index) for index in best]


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


def _affinity(links: NDArray, direction_sums: NDArray) -> NDArray:
    """How many times more two groups are linked than chance would have it, times the cosine of their centres."""
    volumes, centres = np.maximum(links.sum(axis=1), 1e-9), unit(direction_sums)
    affinity = links * volumes.sum() / np.outer(volumes, volumes) * np.maximum(centres @ centres.T, 0)
    np.fill_diagonal(affinity, -1)
    return affinity


def _cohesion(links: NDArray) -> NDArray:
    """The share of each group's links that stay inside it, from 0 for as many as by chance to 1 for all."""
    volumes = np.maximum(links.sum(axis=1), 1e-9)
    by_chance = volumes / volumes.sum()
    return (np.diag(links) / volumes - by_chance) / np.maximum(1 - by_chance, 1e-9)


def _joined_rows(table: NDArray, kept: int, merged: int) -> NDArray:
    joined = np.delete(table, merged, axis=0)
    joined[kept] += table[merged]
    return joined
