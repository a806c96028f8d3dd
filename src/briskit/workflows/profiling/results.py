"""What a profile holds: plain values, which `dataclasses.asdict` turns into JSON's."""

from dataclasses import dataclass

METRIC_TITLES = {"auc": "AUC", "r2": "R² of ranks"}


@dataclass(frozen=True)
class Spread:
    """Of a column's finite values. Dates count seconds from 1970, and texts their characters."""

    min: float
    q1: float
    median: float
    q3: float
    max: float
    mean: float
    std: float


@dataclass(frozen=True)
class Outliers:
    """Counts of the values outside Tukey's fences, 1.5 interquartile ranges from the quartiles. `far` is twice that."""

    low_fence: float
    high_fence: float
    below: int
    above: int
    far: int


@dataclass(frozen=True)
class Level:
    value: str
    rows: int


@dataclass(frozen=True)
class ColumnProfile:
    """`misfits` are texts among numbers or dates, which count as gaps. `commonest` lists a category's leading levels.

    `placeholder` is a value such as 999 that stands far from the rest.
    """

    name: str
    kind: str
    read_as: str
    unit: str
    misfits: tuple[str, ...]
    gaps: int
    distinct: int
    infinite: int = 0
    spread: Spread | None = None
    outliers: Outliers | None = None
    commonest: tuple[Level, ...] = ()
    placeholder: Level | None = None


@dataclass(frozen=True)
class Repeat:
    """`column` says what the earlier column `of` does.

    `relation` is "copy"; "correlated", with the rank correlation as `strength`; or "recoded", with the share of
    guesses about either that the other puts right.
    """

    column: str
    of: str
    relation: str
    strength: float


@dataclass(frozen=True)
class Predictor:
    """How well one column predicts the target alone. `leak` is "likely", "possible" or None, and `why` says why."""

    column: str
    score: float
    leak: str | None = None
    why: str | None = None


@dataclass(frozen=True)
class TargetProfile:
    """`metric` is "auc" or "r2", of the target's ranks. `predictors` come best first, scored on `rows` rows."""

    name: str
    task: str
    metric: str
    rows: int
    classes: tuple[Level, ...]
    predictors: tuple[Predictor, ...]
    is_sorted: bool


@dataclass(frozen=True)
class PcaSuitability:
    """Of the number `columns`, on the `rows` that have them all. The figures are None where they are undefined."""

    suits: bool
    verdict: str
    columns: tuple[str, ...]
    left_out: dict[str, str]
    rows: int
    kmo: float | None = None
    kmo_per_column: tuple[float | None, ...] = ()
    bartlett_statistic: float | None = None
    bartlett_dof: int | None = None
    bartlett_pvalue: float | None = None
    variance_shares: tuple[float, ...] = ()


@dataclass(frozen=True)
class Finding:
    """Something to look at, as a sentence. `topic` is one word, for programs."""

    topic: str
    columns: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class TableProfile:
    """What `briskit.profile_table` finds. Columns were compared with each other on `rows_compared` rows."""

    rows: int
    empty_rows: int
    duplicate_rows: int
    duplicate_rows_apart_from_identifiers: int
    columns: tuple[ColumnProfile, ...]
    repeats: tuple[Repeat, ...]
    rows_compared: int
    target: TargetProfile | None
    pca: PcaSuitability
    findings: tuple[Finding, ...] = ()
