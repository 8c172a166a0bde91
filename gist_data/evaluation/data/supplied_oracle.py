"""An oracle from a file, and whether it belongs to the data. User ids alone cannot say: every release has the same."""

import dataclasses
from pathlib import Path

import numpy as np

from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.evaluation.data.benchmark import Benchmark, Case
from gist_data.evaluation.data.oracle_file import Origin, read_oracle_file
from gist_data.evidence import UNASSIGNED

_CHECKED_HISTORIES, _FEWEST_TO_CHECK = 200, 10
_LEAST_LIFT = 1.5
_LEAST_MATCHING_HISTORIES = 0.9  # a copy may have lost a few rows


def with_supplied_oracle(benchmark: Benchmark, path: Path) -> Benchmark:
    file = read_oracle_file(path)
    oracle, origin = file.categories_by_user, file.origin
    known = [case for case in benchmark.cases if case.history.id in oracle]
    if not known:
        raise GistError(f"{path} names none of the users of {benchmark.title}. Check that the two belong together.")
    if missing := len(benchmark.cases) - len(known):
        warn(f"{path} lacks {missing:,} of the {len(benchmark.cases):,} users of {benchmark.title}.")

    categories = benchmark.category_names.keys()
    ids = set().union(*oracle.values()) - {UNASSIGNED}
    if origin:
        _require_same_items(origin, known, path)
        _require_same_categories(origin, benchmark.category_names, path)
        offset = origin.id_offset
        uses_the_releases_ids = {number - offset for number in ids} <= categories and not ids <= categories
        if uses_the_releases_ids:
            oracle = {user: frozenset(number - offset for number in numbers) for user, numbers in oracle.items()}
            ids = set().union(*oracle.values())
    if categories and not ids <= categories:
        raise GistError(
            f"{path} has the category id {min(ids - categories)}, which the taxonomy lacks. "
            "Give the oracle's own categories with --taxonomy."
        )
    cases = [dataclasses.replace(case, oracle=oracle.get(case.history.id, frozenset())) for case in benchmark.cases]
    benchmark = dataclasses.replace(benchmark, cases=cases)
    if not categories:
        warn(f"Without --taxonomy, only the size of each user's oracle in {path} is used, and recall can pass 1.")
    elif not origin and not _describes_the_histories(benchmark):
        warn(f"{path} fits its users' histories hardly better than other users'. Check that it belongs to this data.")
    return benchmark


def _require_same_items(origin: Origin, cases: list[Case], path: Path) -> None:
    holds_it = [
        case.history.catalogue.positions.get(origin.first_items.get(case.history.id, ""), -1) in case.history.items
        for case in cases
    ]
    if np.mean(holds_it) < _LEAST_MATCHING_HISTORIES:
        raise GistError(f"{path} was exported from {origin.release}, and these are other histories. Use their own.")


def _require_same_categories(origin: Origin, names: dict[int, str], path: Path) -> None:
    for number, name in names.items():
        if origin.category_ids.get(name, number) not in (number, number - origin.id_offset):
            raise GistError(
                f"{path} and the taxonomy give '{name}' different ids. Use the taxonomy.csv that was exported with it."
            )


def _describes_the_histories(benchmark: Benchmark) -> bool:
    """Says whether liked items lie, by the categories' names, in their user's oracle more than in other users'."""
    cases = [case for case in benchmark.cases if case.oracle and len(case.history.liked)][:_CHECKED_HISTORIES]
    if len(cases) < _FEWEST_TO_CHECK:
        return True
    catalogue, ids = benchmark.catalogue, np.array(list(benchmark.category_names))
    names = catalogue.direction_of(catalogue.embedder.embed(list(benchmark.category_names.values())))
    nearest = [(catalogue.directions[case.history.liked] @ names.T).argmax(axis=1) for case in cases]
    shares = np.array([np.bincount(positions, minlength=len(ids)) / len(positions) for positions in nearest])
    fits = shares @ np.array([np.isin(ids, list(case.oracle)) for case in cases]).T
    return bool(np.diag(fits).mean() >= _LEAST_LIFT * fits[~np.eye(len(cases), dtype=bool)].mean())
