"""Draw docs/office.png from office's table in docs/benchmarks.md."""

from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"


def curves() -> dict[str, list[tuple[float, float]]]:
    """Each system's processor seconds and SELD scores."""
    section = (DOCS / "benchmarks.md").read_text("utf-8").partition("## Office")[2]
    table = next(part for part in section.split("\n\n") if part.startswith("|"))
    points = defaultdict(list)
    for row in table.splitlines()[2:]:
        system, _, seconds, *_, score = (cell.strip(" *") for cell in row.strip("|").split("|"))
        points[system.replace("`", "")].append((float(seconds.replace(",", "")), float(score)))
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
