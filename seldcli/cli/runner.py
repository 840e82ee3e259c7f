"""The one batch runner: selection, shards, workers, progress and exit status."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from seldcli.cli.allocator import recycle_memory
from seldcli.errors import InputError, SeldError, lines
from seldcli.jobs.workers import Item, Result, attempt, in_workers
from seldcli.spec.common import STREAM

if TYPE_CHECKING:
    from seldcli.io.corpus import Input
    from seldcli.jobs.job import Job
    from seldcli.jobs.ownership import Request


def output_path(out: Path, relative: Path, suffix: str) -> Path:
    """Where `-o` puts the result for an input. A pipe, or a name with the result's suffix, is no folder."""
    from seldcli.io.atomic import is_stream

    is_file = is_stream(out) or (out.suffix.lower() == suffix and not out.is_dir())
    return out if is_file else out / relative.with_suffix(suffix)


def _missing(folders: Iterable[Path]) -> set[Path]:
    """Those of the folders and their parents that have yet to be made."""
    needed = {each for folder in folders for each in (folder, *folder.parents)}
    if in_the_way := sorted(filter(Path.is_file, needed)):
        raise InputError(in_the_way[0], "is a file, where a folder is needed", advice="choose another -o")
    return {folder for folder in needed if not folder.exists()}


@dataclass
class Runner:
    """A command's shared options, and the count of its inputs that failed."""

    workers: int = 1
    shard: tuple[int, int] = (0, 1)
    files_from: BinaryIO | None = None
    quiet: bool = False
    force: bool = False
    failures: int = 0
    refused: bool = False  # whether a failure was a file that may not be replaced

    def find(self, paths: Sequence[Path], suffixes: Sequence[str], out: Path | None = None) -> list["Input"]:
        """All inputs, of every shard. Earlier results under `out` are not inputs."""
        from seldcli.io.corpus import find_inputs

        listing = self.files_from.read().splitlines() if self.files_from else []
        listed = [Path(os.fsdecode(line)) for line in listing if line.strip()]
        return find_inputs([*paths, *listed], suffixes, out)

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
                if is_ours:
                    ours += jobs
            elif is_ours:
                self._report(planned)
        refuse_clashes(everyone)
        return ours

    def has_work(self, jobs: Sequence["Job"]) -> bool:
        """Whether any job will run, so that a command need not load what a rerun does not use."""
        return any(self.force or not job.is_current() for job in jobs)

    def do(
        self,
        jobs: Sequence["Job"],
        prepare: Callable[[], None] | None = None,
        after_first: Callable[[], None] | None = None,
    ) -> None:
        """Run jobs, print their outputs, and exit with 1 if anything failed.

        `prepare` loads what the workers share. It is called before they start, unless all is current.
        `after_first` writes what the outputs share. It is called once a job has succeeded.
        """
        from seldcli.io.atomic import is_stream, sweep
        from seldcli.jobs.job import Job, refuse_clashes

        if len(jobs) == 1:  # it may not have come through `plan`
            refuse_clashes(jobs)
        if prepare and self.has_work(jobs):
            recycle_memory()
            prepare()
        folders = {path.parent for job in jobs for path in (*job.outputs, *job.extras) if path != STREAM}
        new_folders = _missing(folders)
        for folder in folders:
            sweep(folder)
        if any(STREAM in job.inputs for job in jobs):
            self.workers = 1  # workers have no standard input
        for job, _ in self.map(partial(Job.run, request=self._request()), jobs):
            if after_first:
                after_first()
                after_first = None
            for output in job.outputs:
                if not is_stream(output):  # which may be standard output under another name
                    click.echo(os.fsencode(output))
        if self.refused:  # a refusal leaves no trace
            for folder in sorted(new_folders, reverse=True):
                with suppress(OSError):
                    folder.rmdir()
        self.finish()

    def run_one(self, job: "Job", leader: bool = True) -> None:
        """Run a long job that spreads its own work. Under torchrun only the leader records and prints it."""
        recycle_memory()
        output = job.outputs[0]
        if not job.run_alone(self.force, leader) and leader and not self.quiet:
            click.echo(f"{output} is current for these inputs and settings", err=True)
        if leader:
            click.echo(os.fsencode(output))

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[tuple[Item, Result]]:
        """Each item with its result, in order. A failure is reported and counted, and the rest go on."""
        recycle_memory()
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

    def _request(self) -> "Request":
        from seldcli.jobs.ownership import Request

        context = click.get_current_context()
        return Request(context.command.name or "", context.params.get("out"), self.force)

    def _report(self, error: SeldError) -> None:
        from seldcli.jobs.ownership import WouldReplace

        self.failures += 1
        self.refused |= isinstance(error, WouldReplace)
        for line in lines(error):
            click.echo(f"seld: {line}", err=True)
