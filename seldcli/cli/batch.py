"""The one batch runner: selection, shards, workers, progress and exit status."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeVar

import click

from seldcli.errors import SeldError, describe
from seldcli.spec import STREAM

if TYPE_CHECKING:
    from seldcli.io.corpus import Input
    from seldcli.io.jobs import Job

Item = TypeVar("Item")
Result = TypeVar("Result")


def output_path(folder: Path, relative: Path, suffix: str) -> Path:
    """Where `-o` puts the result for an input."""
    return STREAM if folder == STREAM else folder / relative.with_suffix(suffix)


@dataclass
class Batch:
    workers: int
    shard: tuple[int, int] = (0, 1)
    files_from: BinaryIO | None = None
    quiet: bool = False
    failures: int = 0

    def find(self, paths: Sequence[Path], suffixes: Sequence[str], out: Path | None = None) -> list["Input"]:
        """All inputs, of every shard. Earlier results under `out` are not inputs."""
        from seldcli.io.corpus import find_inputs

        lines = self.files_from.read().splitlines() if self.files_from else []
        return find_inputs(
            [*paths, *(Path(os.fsdecode(line)) for line in lines if line.strip())], suffixes, out
        )

    def run(self, items: Iterable[Item], plan: Callable[[Item], "Job | list[Job]"]) -> None:
        """Plan jobs for every item, run this shard's, print their outputs, and exit with 1 if any failed."""
        from seldcli.io.atomic import sweep
        from seldcli.io.jobs import Job, refuse_clashes

        everyone: list[Job] = []
        ours: list[Job] = []
        for number, item in enumerate(items):
            planned = _attempt(plan, item)
            is_ours = number % self.shard[1] == self.shard[0]
            if not isinstance(planned, SeldError):
                jobs = planned if isinstance(planned, list) else [planned]
                everyone += jobs
                ours += jobs if is_ours else []
            elif is_ours:
                self._report(planned)
        refuse_clashes(everyone)
        for folder in {path.parent for job in ours for path in (*job.outputs, *job.extras) if path != STREAM}:
            sweep(folder)
        if any(STREAM in job.inputs for job in ours):
            self.workers = 1  # workers have no standard input
        for job, _ in self.map(Job.run, ours):
            for output in job.outputs:
                if output != STREAM:
                    click.echo(os.fsencode(output))
        self.finish()

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[tuple[Item, Result]]:
        """Each item with its result, in order. A failure is reported and counted, and the rest go on."""
        results = _in_workers(partial(_attempt, work), items, min(self.workers, len(items)))
        if len(items) > 1 and not self.quiet and sys.stderr.isatty():
            from tqdm import tqdm

            results = tqdm(results, total=len(items), unit="file", leave=False)
        for item, result in zip(items, results, strict=True):
            if sys.stderr.isatty():
                click.echo("\r\x1b[K", nl=False, err=True)  # the bar gives way to what is printed next
            if isinstance(result, SeldError):
                self._report(result)
            else:
                yield item, result

    def finish(self) -> None:
        if self.failures:
            raise click.exceptions.Exit(1)

    def _report(self, error: SeldError) -> None:
        self.failures += 1
        click.echo(f"seld: {error}", err=True)


def _attempt(work: Callable[[Item], Result], item: Item) -> Result | SeldError:
    try:
        return work(item)
    except BrokenPipeError:
        raise
    except (SeldError, OSError) as error:
        return SeldError(describe(error))


def _in_workers(work: Callable[[Item], Result], items: Sequence[Item], workers: int) -> Iterator[Result]:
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
