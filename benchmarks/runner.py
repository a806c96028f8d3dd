"""Choose workloads, run the trials that they need, each once, and print every section as it completes."""

import multiprocessing
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks import report
from benchmarks.libraries import LIBRARIES
from benchmarks.samples import Sample
from benchmarks.sections import SECTIONS
from benchmarks.startup import start_seconds
from benchmarks.trial import Measure, Trial, run_trial
from benchmarks.workloads import Section, Workload


def choose(filters: list[str]) -> list[Section]:
    """The sections, cut down to the tables and peers that the filters name. A whole name beats a part of one."""
    kinds = {
        "sections": [section.name for section in SECTIONS],
        "tables": sorted({workload.table.name for section in SECTIONS for workload in section.workloads}),
        "peers": list(LIBRARIES),
    }
    names = [name for of_kind in kinds.values() for name in of_kind]
    named = set()
    for word in map(str.casefold, filters):
        matches = [name for name in names if word == name.casefold()] or [n for n in names if word in n.casefold()]
        if not matches:
            choices = "".join(f"\n{kind}: {', '.join(of_kind)}" for kind, of_kind in kinds.items())
            raise LookupError(f"nothing is named like {word!r}. Choose from{choices}")
        named.update(matches)
    sections, tables, peers = (named.intersection(of_kind) or set(of_kind) for of_kind in kinds.values())

    def narrowed(section: Section) -> Section:
        workloads = [
            replace(workload, peers=tuple(name for name in workload.peers if name in peers))
            for workload in section.workloads
            if workload.table.name in tables and (peers.intersection(workload.peers) or "briskit" in peers)
        ]
        return replace(section, workloads=workloads)

    chosen = [narrowed(section) for section in SECTIONS if section.name in sections]
    if not any(section.workloads for section in chosen):
        raise LookupError(f"no workload matches all of {', '.join(filters)}. --list shows what there is.")
    return [section for section in chosen if section.workloads]


class Bench:
    """Knows ahead what each trial must yield, so that one fit serves every section that can use it."""

    def __init__(self, sections: list[Section], scale: float, scratch: Path) -> None:
        self._scale, self._scratch = scale, scratch
        self._figures: dict[Trial, dict[Measure, float]] = {}
        self._wanted = defaultdict(set)
        self.failures: list[str] = []
        for section in sections:
            for workload in section.workloads:
                for trials in _trials(workload).values():
                    for trial in trials:
                        self._wanted[trial].add(section.measure)
        self._context = multiprocessing.get_context("forkserver")  # a clean heap, without importing everything anew
        self._context.set_forkserver_preload(
            ["benchmarks.trial", "sklearn.ensemble", "sklearnex.ensemble", "lightgbm", "xgboost"]
        )

    def measure(self, workload: Workload) -> report.Figures:
        return {name: [self._figures_of(trial) for trial in trials] for name, trials in _trials(workload).items()}

    def _figures_of(self, trial: Trial) -> dict[Measure, float]:
        if trial not in self._figures:
            label = f"{trial.library} {trial.estimator} on {trial.table.name}, seed {trial.seed}"
            start = perf_counter()
            try:
                figures, compiled = self._in_new_process(trial)
                if compiled:
                    figures, compiled = self._in_new_process(trial)
                if compiled:
                    raise RuntimeError("a kernel is compiled in every process")
            except Exception as error:  # one failure must not cost the rest of a long run
                figures = {}
                self.failures.append(f"{label}: {error!r}")
            self._figures[trial] = figures
            print(f"{perf_counter() - start:6.1f} s  {label if figures else self.failures[-1]}", file=sys.stderr)
        return self._figures[trial]

    def _in_new_process(self, trial: Trial) -> tuple[dict[Measure, float], bool]:
        with ProcessPoolExecutor(1, self._context) as process:
            return process.submit(run_trial, trial, self._wanted[trial], self._scale, self._scratch).result()


def _trials(workload: Workload) -> dict[str, list[Trial]]:
    trials = {}
    for library in (LIBRARIES[name] for name in ("briskit", *workload.peers)):
        if library.is_installed:
            form = library.substitutes.get(workload.form, workload.form)
            trials[library.name] = [
                Trial(
                    library.name,
                    workload.estimator,
                    workload.parameters,
                    workload.table,
                    form,
                    workload.rows,
                    seed,
                    workload.job,
                )
                for seed in range(workload.seeds)
            ]
    return trials


def run(sections: list[Section], scale: float) -> bool:
    """Print the report. False if a trial failed; a missed target is a result, not a failure."""
    print(report.preamble(scale), flush=True)
    headline: list[float] = []
    with TemporaryDirectory() as scratch:
        bench = Bench(sections, scale, Path(scratch))
        for section in sections:
            if section.measure is Measure.START:
                starts = {workload.estimator: start_seconds(workload.estimator) for workload in section.workloads}
                print(report.start_table(section, starts), flush=True)
                continue
            rows = [
                report.Row(section, workload, bench.measure(workload), _compile_seconds(section, workload, scale))
                for workload in section.workloads
                if workload.table.is_available
            ]
            if rows:
                table = report.two_fits_table if section.measure is Measure.TWO_THREADS else report.section_table
                print(table(section, rows), flush=True)
            if section.in_headline:
                headline += [row.ratio for row in rows if row.ratio and row.has_target]
    tables = {workload.table for section in sections for workload in section.workloads}
    missing = sorted(table.name for table in tables if not table.is_available)
    in_full = sum(len(section.workloads) for section in SECTIONS if section.in_headline)
    print(report.summary(headline, in_full, missing, bench.failures))
    return not bench.failures


def _compile_seconds(section: Section, workload: Workload, scale: float) -> float | None:
    """Not on a scaled run, where compiling would be most of the wait."""
    is_wanted = section.measure is Measure.FIT and scale == 1 and not isinstance(workload.table, Sample)
    return start_seconds(workload.estimator).compiling if is_wanted else None
