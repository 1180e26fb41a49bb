"""Results as Markdown."""

import statistics
from dataclasses import dataclass

from benchmarks.loaders.contenders import Contender
from benchmarks.loaders.timing import Run


@dataclass(frozen=True)
class Result:
    contender: Contender
    finding: str
    runs: list[Run]

    @property
    def rate(self) -> float:
        return statistics.median(run.images_per_second for run in self.runs)

    @property
    def cores_busy(self) -> float:
        return statistics.median(run.cores_busy for run in self.runs)


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def comparison_table(results: list[Result]) -> str:
    yardsticks = {result.contender.title: result.rate for result in results if result.contender.yardstick}
    if peers := [result.rate for result in results if result.contender.is_peer and result.contender.uncached]:
        yardsticks = {"fastest peer on the same files": max(peers), **yardsticks}
    rows = []
    for result in results:
        rates = [run.images_per_second for run in result.runs]
        rows.append(
            [
                result.contender.title,
                f"{result.rate:,.0f}",
                f"{min(rates):,.0f}–{max(rates):,.0f}",
                *(f"{result.rate / rate:.2f}" for rate in yardsticks.values()),
                f"{result.cores_busy:.1f}",
                result.finding,
            ]
        )
    ratios = [f"× {title}" for title in yardsticks]
    return _markdown(["Loader", "Images/s", "Range", *ratios, "Cores busy", "Work done"], rows)


def scaling_table(by_threads: dict[int, list[Result]]) -> str:
    """A row for each thread count, with the first contender's ratio to each of the others."""
    titles = [result.contender.title for result in next(iter(by_threads.values()))]
    rows = [
        [
            str(threads),
            *(f"{result.rate:,.0f} ({result.cores_busy:.1f} cores)" for result in results),
            *(f"{results[0].rate / result.rate:.2f}" for result in results[1:]),
        ]
        for threads, results in by_threads.items()
    ]
    return _markdown(["Threads", *titles, *(f"× {title}" for title in titles[1:])], rows)
