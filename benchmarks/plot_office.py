"""Draw docs/office.png from the tables in docs/benchmarks.md."""

from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"


def rows_under(heading: str) -> list[list[str]]:
    """The cells of the first table in that section."""
    section = (DOCS / "benchmarks.md").read_text("utf-8").partition(f"## {heading}")[2]
    table = next(part for part in section.split("\n\n") if part.startswith("|"))
    return [[cell.strip(" *") for cell in row.strip("|").split("|")] for row in table.splitlines()[2:]]


def curves() -> dict[str, list[tuple[float, float]]]:
    """Each system's processor seconds and SELD scores."""
    cells = []
    for training, seconds, with_tagger, without, *_ in rows_under("The default model"):
        if training.startswith("Office"):
            cells += [("bearing", seconds, with_tagger), ("bearing without the tagger", seconds, without)]
    cells += [(system, seconds, score) for system, _, seconds, *_, score in rows_under("Office")]
    points = defaultdict(list)
    for system, seconds, score in cells:
        mean = score.split()[0].strip("*")
        points[system.replace("`", "")].append((float(seconds.replace(",", "")), float(mean)))
    return points


if __name__ == "__main__":
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for system, points in curves().items():
        axes.plot(*zip(*sorted(points), strict=True), "o-", label=system)
    axes.set(xscale="log", xlabel="Processor seconds of training", ylabel="SELD score on office test", ylim=0)
    ticks = [100, 200, 500, 1000, 2000]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(DOCS / "office.png", dpi=120)
