"""The one batch runner: selection, shards, workers, progress and exit status."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from seldcli.errors import SeldError
from seldcli.jobs.workers import Item, Result, attempt, in_workers
from seldcli.spec.common import STREAM

if TYPE_CHECKING:
    from seldcli.io.corpus import Input
    from seldcli.jobs.job import Job


def output_path(out: Path, relative: Path, suffix: str) -> Path:
    """Where `-o` puts the result for an input. One that has the result's suffix names the file itself."""
    is_file = out == STREAM or (out.suffix.lower() == suffix and not out.is_dir())
    return out if is_file else out / relative.with_suffix(suffix)


@dataclass
class Runner:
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
        self.do(self.plan(items, plan))

    def plan(self, items: Iterable[Item], plan: Callable[[Item], "Job | list[Job]"]) -> list["Job"]:
        """This shard's jobs. Every item is planned, so that a clash with another shard's is found."""
        from seldcli.jobs.job import Job, refuse_clashes

        everyone: list[Job] = []
        ours: list[Job] = []
        for number, item in enumerate(items):
            planned = attempt(plan, item)
            is_ours = number % self.shard[1] == self.shard[0]
            if not isinstance(planned, SeldError):
                jobs = planned if isinstance(planned, list) else [planned]
                everyone += jobs
                ours += jobs if is_ours else []
            elif is_ours:
                self._report(planned)
        refuse_clashes(everyone)
        return ours

    def do(self, jobs: Sequence["Job"]) -> None:
        """Run jobs, print their outputs, and exit with 1 if anything failed."""
        from seldcli.io.atomic import sweep
        from seldcli.jobs.job import Job

        for folder in {path.parent for job in jobs for path in (*job.outputs, *job.extras) if path != STREAM}:
            sweep(folder)
        if any(STREAM in job.inputs for job in jobs):
            self.workers = 1  # workers have no standard input
        for job, _ in self.map(Job.run, jobs):
            for output in job.outputs:
                if output != STREAM:
                    click.echo(os.fsencode(output))
        self.finish()

    def run_one(self, job: "Job", leader: bool = True) -> None:
        """Run a job that spreads its own work. Under torchrun only the leader records and prints it."""
        from seldcli.io.atomic import sweep
        from seldcli.jobs.job import refuse_clashes

        refuse_clashes([job])
        sweep(job.outputs[0].parent)
        if not job.run(record=leader) and leader and not self.quiet:
            click.echo(f"{job.outputs[0]} is current for these inputs and settings", err=True)
        if leader:
            click.echo(os.fsencode(job.outputs[0]))

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[tuple[Item, Result]]:
        """Each item with its result, in order. A failure is reported and counted, and the rest go on."""
        results = in_workers(partial(attempt, work), items, self.workers)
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

    @contextmanager
    def progress(self, title: str) -> Iterator[Callable[[float, str], None] | None]:
        """On a terminal, a function that shows one long job's share done and its status."""
        if self.quiet or not sys.stderr.isatty():
            yield None
            return
        from tqdm import tqdm

        layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}{postfix}"
        # With a delay it first shows at an update, so processes that make none show nothing.
        with tqdm(desc=title, total=1, bar_format=layout, leave=False, delay=0.1) as bar:

            def show(done: float, status: str) -> None:
                bar.set_postfix_str(status, refresh=False)
                bar.update(done - bar.n)

            yield show

    def finish(self) -> None:
        if self.failures:
            raise click.exceptions.Exit(1)

    def _report(self, error: SeldError) -> None:
        self.failures += 1
        click.echo(f"seld: {error}", err=True)
