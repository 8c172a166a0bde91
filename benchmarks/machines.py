"""Other machines to build on: one with a single core, and a local Dask cluster that loses a worker."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def on_one_core() -> Iterator[None]:
    """The processes that are started meanwhile inherit it."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def cluster_that_loses_a_worker() -> Iterator[tuple[str, threading.Event]]:
    """Yields the scheduler's address. Of its two workers, the first to get a task is killed."""
    from distributed import Client, LocalCluster

    was_killed, is_over = threading.Event(), threading.Event()
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        process_ids = client.run(os.getpid)

        def kill_the_first_busy_worker() -> None:
            while not is_over.wait(0.05):
                if busy := [address for address, tasks in client.processing().items() if tasks]:
                    os.kill(process_ids[busy[0]], signal.SIGKILL)
                    was_killed.set()
                    return

        killer = threading.Thread(target=kill_the_first_busy_worker)
        killer.start()
        try:
            yield cluster.scheduler_address, was_killed
        finally:
            is_over.set()
            killer.join()
