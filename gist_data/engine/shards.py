"""Runs a function over many tasks, in this process or on a Dask cluster, and SQL over the shards of the events."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gist_data.config import Engine
from gist_data.display.progress import track
from gist_data.engine.cores import side_by_side
from gist_data.engine.shard_files import open_events, window_events
from gist_data.engine.warehouse import scratch_database, statement
from gist_data.errors import GistError

_SECONDS_TO_CONNECT = 15
_SECONDS_TO_WAIT_FOR_A_WORKER = 120

Reducer = Callable[[pa.Table, pa.Table], pa.Table]


class Workers:
    """Runs event-level work, whose tasks share `folder`. Without `scratch`, they use the system's temporary folder."""

    def __init__(self, engine: Engine, folder: str, *, scratch: Path | None = None) -> None:
        self.scratch = scratch
        self.engine = engine
        self.folder = folder
        self._client: Any = None
        self._connecting = threading.Lock()

    def map(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        """Yields results in the order of the tasks. A task may run twice, when its worker dies."""
        if not self.engine.scheduler:
            yield from map(function, tasks)
            return
        with self._connecting:
            client = self._connect()
        from distributed import KilledWorker

        futures = [client.submit(function, task, pure=False) for task in tasks]
        try:
            while futures:
                yield futures.pop(0).result()
        except KilledWorker:
            raise GistError("Dask workers kept dying on one task. Give them more memory than engine.memory.") from None

    def map_shards(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        """Works as `map` does, but runs several tasks at a time in this process, since parts of each use one core."""
        return self.map(function, tasks) if self.engine.scheduler else self.map_here(function, tasks)

    def map_here(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        """Never leaves this process. It gains where the tasks spend their time in NumPy or DuckDB."""
        return map(function, tasks) if self.engine.threads == 1 else side_by_side(function, tasks)

    def scan(self, function: Callable[[str], Any], shards: Sequence[int], *, label: str) -> Iterator[Any]:
        """Yields what the function makes of each shard's file, in order, and keeps none of the results."""
        return track(self.map_shards(function, list(map(self.shard_path, shards))), total=len(shards), label=label)

    def query(self, name: str, shards: Sequence[int], **arguments: Any) -> pa.Table:
        """Runs a statement of `sql/` on each shard, which it sees as `events`, and stacks the results."""
        query = partial(_query, name, self.engine, self.scratch, arguments)
        return pa.concat_tables(self.scan(query, shards, label=Path(name).name.replace("_", " ").capitalize()))

    def read_windows(self, users: pa.Table, shards: Sequence[int], reduce: Reducer, *, label: str) -> pa.Table:
        """Stacks what `reduce` makes of each shard's `window_events` and its part of these users."""
        tasks = [(self.shard_path(shard), users.filter(pc.field("shard") == shard)) for shard in shards]
        results = self.map_shards(partial(_reduce_windows, reduce), tasks)
        return pa.concat_tables(track(results, total=len(tasks), label=label))

    def shard_path(self, shard: int) -> str:
        return f"{self.folder}/events/{shard:05}.parquet"

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _connect(self) -> Any:
        if self._client is None:
            try:
                from distributed import Client

                self._client = Client(self.engine.scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
                self._client.wait_for_workers(1, timeout=_SECONDS_TO_WAIT_FOR_A_WORKER)
            except ImportError:
                raise GistError("engine.scheduler needs Dask. Install gist-data with its `dask` extra.") from None
            except (OSError, ValueError):
                raise GistError(
                    f"No Dask scheduler with a worker answers at {self.engine.scheduler}. "
                    "Start them, or remove engine.scheduler."
                ) from None
        return self._client


def _query(name: str, engine: Engine, scratch: Path | None, arguments: dict[str, Any], shard: str) -> pa.Table:
    with scratch_database(engine, shard, within=scratch) as (database, _):
        open_events(database, shard)
        return database.arrow(statement(name), **arguments)


def _reduce_windows(reduce: Reducer, task: tuple[str, pa.Table]) -> pa.Table:
    shard, users = task
    return reduce(window_events(shard, users), users)
