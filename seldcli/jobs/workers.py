"""Work spread over processes that never outlive the one that started them."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from seldcli.errors import SeldError, describe
from seldcli.io.atomic import abandon

Item = TypeVar("Item")
Result = TypeVar("Result")


def recycle_memory() -> None:
    """Have glibc reuse large blocks. It would give each back to the system, and fault the next one in."""
    if sys.platform == "linux" and "CS_GNU_LIBC_VERSION" in os.confstr_names:
        import ctypes

        libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
        libc.mallopt(mmap_threshold, 256 << 20)
        libc.mallopt(trim_threshold, 1 << 30)


def attempt(work: Callable[[Item], Result], item: Item) -> Result | SeldError:
    """The result, or the error that the user can mend."""
    try:
        return work(item)
    except BrokenPipeError:
        raise
    except (SeldError, OSError) as error:
        return SeldError(describe(error))


def in_workers(work: Callable[[Item], Result], items: Sequence[Item], workers: int) -> Iterator[Result]:
    """Each item's result, in order. `work` and the items must pickle."""
    workers = min(workers, len(items))
    recycle_memory()
    if workers <= 1:
        yield from map(work, items)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # Forked workers inherit the imports, which take longer than most jobs.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    with ProcessPoolExecutor(workers, context, initializer=_start_worker) as pool:
        try:
            yield from pool.map(work, items, chunksize=min(16, 1 + len(items) // (64 * workers)))
        except BrokenProcessPool:
            raise SeldError(
                "a worker was killed, perhaps for lack of memory; rerun with a lower -j"
            ) from None
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise


def _start_worker() -> None:
    import multiprocessing
    import threading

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
