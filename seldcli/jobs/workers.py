"""Work spread over processes that never outlive the one that started them."""

import math
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from seldcli import plugins
from seldcli.errors import InputError, SeldError

Item = TypeVar("Item")
Result = TypeVar("Result")

CGROUP = Path("/sys/fs/cgroup")
# The microseconds that a container may compute in each period, and the period, in cgroups 2 and 1.
# `loky.cpu_count` reads the same files, but takes over 100 ms to import, which `seld score` cannot spare.
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def available_cores() -> int:
    """The cores that this process may use: its own, within its container's quota and OMP_NUM_THREADS."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]  # later numbers are for nested loops
    if threads.isdecimal() and int(threads):
        limits.append(int(threads))
    for files in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such files, or a quota of "max"
            quota, period = map(int, " ".join((CGROUP / name).read_text() for name in files).split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def attempt(work: Callable[[Item], Result], item: Item) -> Result | SeldError:
    """The result, or the error that the user can mend."""
    try:
        with plugins.blaming():
            return work(item)
    except BrokenPipeError:
        raise
    except SeldError as error:
        return error.with_traceback(None)  # whose frames would keep the work's arrays alive
    except OSError as error:
        if error.filename:
            return InputError(error.filename, str(error.strerror))
        return SeldError(str(error))


def in_workers(work: Callable[[Item], Result], items: Sequence[Item], workers: int) -> Iterator[Result]:
    """Each item's result, in order. `work` and the items must pickle."""
    workers = min(workers, len(items))
    if workers <= 1:
        yield from map(work, items)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # Forked workers inherit the imports, which take longer than most jobs.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    with ProcessPoolExecutor(workers, context, start_worker, (plugins.files(),)) as pool:
        try:
            yield from pool.map(work, items, chunksize=min(16, 1 + len(items) // (64 * workers)))
        except BrokenProcessPool:
            problem = "a worker was killed, perhaps for lack of memory"
            raise SeldError(problem, "rerun with a lower -j") from None
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise


def start_worker(plugin_files: Sequence[Path] = ()) -> None:
    """Give a worker the plug-ins, and have it remove its partial files and exit when told to or orphaned."""
    import multiprocessing
    import threading

    from seldcli.io.atomic import abandon

    def stop(*_: object) -> None:
        abandon()
        os._exit(1)

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        stop()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    signal.signal(signal.SIGTERM, stop)
    threading.Thread(target=follow_parent, daemon=True).start()
    if not plugins.files():  # a forked worker has them already
        for path in plugin_files:
            plugins.load_plugin(path)
