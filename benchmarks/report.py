"""Figures as Markdown."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean, stdev

from benchmarks.libraries import LIBRARIES, ROUTES, THREADS
from benchmarks.startup import STARTUP_SHAPE, Start
from benchmarks.trial import REPEAT_SECONDS, Measure
from benchmarks.workloads import Section, Workload

Figures = dict[str, list[dict[Measure, float]]]  # by library, then by seed

COLD_START_IMPORTS = 6
WARM_START_SECONDS = 0.5
TWO_FITS_AT_MOST = 2.5  # times one alone; 2 is an even share of the cores
_QUALITIES = (Measure.ERROR, Measure.LOSS)


@dataclass(frozen=True)
class Row:
    section: Section
    workload: Workload
    figures: Figures
    compile_seconds: float | None

    def mean(self, library: str | None, measure: Measure) -> float | None:
        by_seed = [figures.get(measure) for figures in self.figures.get(library, [])]
        return fmean(by_seed) if by_seed and None not in by_seed else None

    @property
    def peer(self) -> str | None:
        """The section's named peer if it ran, and otherwise the best of those that did."""
        measure = self.section.measure
        ran = [name for name in self.workload.peers if self.mean(name, measure) is not None]
        if self.section.against in ran:
            return self.section.against
        return min(ran, key=lambda name: self.mean(name, measure), default=None)

    @property
    def has_target(self) -> bool:
        return self.section.target is not None and self.peer is not None and self.section.against in (None, self.peer)

    @property
    def ratio(self) -> float | None:
        ours, theirs = (self.mean(name, self.section.measure) for name in ("briskit", self.peer))
        return theirs / ours if ours and theirs is not None else None

    def cell(self, library: str | None, measure: Measure) -> str:
        value = self.mean(library, measure)
        if value is None:
            return "failed" if {} in self.figures.get(library, []) else "-"
        if measure is Measure.QUALITY:
            return f"{value:.7g}"
        if measure is Measure.LOSS:
            return f"{value:#.4g}"
        if measure is Measure.ERROR:
            if self.workload.table.is_classification:
                return f"{value:.2%}"
            return f"{value:,.0f}" if value >= 1000 else f"{value:#.4g}"
        return f"{value / 1e6:,.2f} MB" if measure in (Measure.MEMORY, Measure.SIZE) else _duration(value)

    def ratio_cell(self) -> str:
        if self.ratio is None:
            return "-"
        if (measure := self.section.measure) not in _QUALITIES:
            return f"{self.ratio:.2f}x"
        pairs = zip(self.figures["briskit"], self.figures[self.peer], strict=True)
        gaps = [theirs[measure] - ours[measure] for ours, theirs in pairs]
        if len(gaps) == 1:
            return f"{self.ratio:.3f}"
        return f"{self.ratio:.3f} ± {stdev(gaps) / len(gaps) ** 0.5 / self.mean('briskit', measure):.3f}"


def preamble(scale: float) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    versions = [
        f"{name} {lib.version if lib.is_installed else 'not installed'}"
        for name, lib in LIBRARIES.items()
        if name not in ROUTES
    ]
    warning = f"**Rows, trees and repeats are scaled by {scale}: these figures are no result.**\n\n" * (scale < 1)
    return f"""{warning}{models[0] if models else platform.machine()}, {THREADS} threads, \
Python {platform.python_version()}; {", ".join(versions)}.

- A ratio is the peer's figure over briskit's, so above 1 is in briskit's favour; ± is its standard error over seeds.
- Each fit has a new process and is warmed up on a few rows. A time is the median of calls repeated for about
  {REPEAT_SECONDS} s; a call of over {2 * REPEAT_SECONDS:g} s runs once. On short work a peer gets the faster of one
  thread and all.
- Every library gets the same float64 array, with a real table's text as ordinal codes. Where a row says "as it is",
  briskit alone gets the Polars frame with its text, and its time includes encoding it. scikit-learn-intelex gets gaps
  filled by medians, since it would otherwise fall back to scikit-learn. A fallback fails the trial.
- With "categories declared", each library is told which columns of that array are categories. With "frame with
  strings", briskit gets a pandas frame with its text, and the peers one whose text is categorical already.
- Error is the share misclassified or the RMSE on held-out rows, which batch prediction also uses: a quarter of a real
  table, or up to 100,000 more generated rows. The seed sets both the split and the model.
- Loss is the log loss or the mean squared error on those rows.
- Memory is the rise of the resident set during the fit. Compile is the first use of the estimator with an empty cache,
  less a later one; no other time includes it.
"""


def section_table(section: Section, rows: list[Row]) -> str:
    measure = section.measure
    libraries = [name for name in LIBRARIES if any(name in row.figures for row in rows)]
    quality = Measure.LOSS if "Boosting" in rows[0].workload.learner else Measure.ERROR
    quality = Measure.QUALITY if rows[0].workload.job else quality
    beside = {Measure.FIT: [Measure.MEMORY, quality], Measure.BATCH: [quality]}.get(measure, [])
    if rows[0].workload.is_transformer:  # outputs are equal, or the trial has failed
        beside = [other for other in beside if other is not quality]
    lines = []
    for row in rows:
        line = {"workload": row.workload.label} | {name: row.cell(name, measure) for name in libraries}
        line["ratio"] = row.ratio_cell()
        if section.target:
            line["target"] = _verdict(row.ratio >= section.target) if row.has_target and row.ratio is not None else "-"
        for other in beside:
            heading = section.quality if other is Measure.QUALITY else other
            line[f"{heading}, briskit / peer"] = f"{row.cell('briskit', other)} / {row.cell(row.peer, other)}"
        for figures in row.figures.get(row.peer, []):
            if Measure.WAY in figures:
                line["peer's way"] = figures[Measure.WAY]
        if row.compile_seconds is not None:
            line["compile"] = _duration(row.compile_seconds)
        lines.append(line)

    note = f"Ratio to {section.against}, or to the best peer where it did not run" if section.against else ""
    note = (note or "Ratio to the best peer") + (f"; target {section.target:.3g} or more." if section.target else ".")
    if ratios := [row.ratio for row in rows if row.ratio and (row.has_target or not section.target)]:
        note += f" Geometric mean: **{geometric_mean(ratios):.{3 if measure in _QUALITIES else 2}f}**."
    return _table(section.title, note, lines)


def two_fits_table(section: Section, rows: list[Row]) -> str:
    lines = []
    for row in rows:
        alone, slowdowns = row.mean("briskit", Measure.FIT), []
        line = {"workload": row.workload.label, "alone": row.cell("briskit", Measure.FIT)}
        for measure in (Measure.TWO_THREADS, Measure.TWO_PROCESSES):
            line[measure] = row.cell("briskit", measure)
            if alone:
                slowdowns.append(row.mean("briskit", measure) / alone)
                line[measure] += f", {slowdowns[-1]:.2f}x"
        lines.append(line | {"target": _verdict(max(slowdowns) <= TWO_FITS_AT_MOST) if slowdowns else "-"})
    note = f"Each fit asks for every core, so twice the time alone is an even share; target {TWO_FITS_AT_MOST} or less."
    return _table(section.title, note, lines)


def start_table(section: Section, starts: dict[str, Start]) -> str:
    note = (
        f"Whole processes, on {STARTUP_SHAPE[0]} rows. The import is `import sklearn.ensemble` alone. "
        f"Targets: with an empty cache at most {COLD_START_IMPORTS} times that, and afterwards at most "
        f"{WARM_START_SECONDS} s on top."
    )
    lines = [
        {
            "estimator": estimator.rpartition(".")[2],
            "import": _duration(start.imported),
            "empty cache": _duration(start.cold),
            "times the import": f"{start.cold / start.imported:.2f}x",
            "first target": _verdict(start.cold <= COLD_START_IMPORTS * start.imported),
            "afterwards": _duration(start.warm),
            "on top of the import": f"{start.warm - start.imported:+.2f} s",
            "second target": _verdict(start.warm <= start.imported + WARM_START_SECONDS),
        }
        for estimator, start in starts.items()
    ]
    return _table(section.title, note, lines)


def summary(headline: list[float], in_full: int, missing_tables: list[str], failures: list[str]) -> str:
    lines = [f"- Failed: {failure}" for failure in failures]
    if missing_tables:
        lines.append(f"- Not run, since they are neither in BRISKIT_DATA nor installed: {', '.join(missing_tables)}.")
    if headline:
        lines.append(
            f"- Geometric mean over {len(headline)} of the {in_full} workloads with a speed ratio as their target: "
            f"**{geometric_mean(headline):.2f}x**."
        )
    return "\n".join(["## Summary", "", *lines]) if lines else ""


def _table(title: str, note: str, lines: list[dict[str, str]]) -> str:
    header = list(lines[0])
    rows = [header, ["---"] + ["--:"] * (len(header) - 1), *(line.values() for line in lines)]
    return f"## {title}\n\n{note}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def _duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.0009995 else f"{seconds * 1e6:.3g} µs"
