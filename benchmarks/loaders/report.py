"""Results as Markdown."""

import itertools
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

    @property
    def executor(self) -> str:
        """Each that a run ended on, in order."""
        return ", then ".join(name for name, _ in itertools.groupby(run.executor for run in self.runs))


def markdown(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def comparison_table(results: list[Result]) -> str:
    steady = [result for result in results if not result.contender.first_epochs]
    first = [result for result in results if result.contender.first_epochs == 1]
    yardsticks = {}
    for title, among in (("fastest peer on the same files", steady), ("fastest peer's first epoch", first)):
        if peers := [each.rate for each in among if each.contender.is_peer and each.contender.uncached]:
            yardsticks[title] = max(peers)
    yardsticks |= {result.contender.name: result.rate for result in steady if result.contender.yardstick}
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
                result.executor,
                result.finding,
            ]
        )
    ratios = [f"× {title}" for title in yardsticks]
    return markdown(["Loader", "Images/s", "Range", *ratios, "Cores busy", "Executor", "Work done"], rows)


def _rate_and_cores(result: Result) -> str:
    executor = f", {result.executor}" if result.executor else ""
    return f"{result.rate:,.0f} ({result.cores_busy:.1f} cores{executor})"


def scaling_table(by_threads: dict[int, list[Result]]) -> str:
    """A row for each thread count, with the first contender's ratio to each of the others."""
    titles = [result.contender.title for result in next(iter(by_threads.values()))]
    rows = [
        [
            str(threads),
            *map(_rate_and_cores, results),
            *(f"{results[0].rate / result.rate:.2f}" for result in results[1:]),
        ]
        for threads, results in by_threads.items()
    ]
    return markdown(["Threads", *titles, *(f"× {title}" for title in titles[1:])], rows)
