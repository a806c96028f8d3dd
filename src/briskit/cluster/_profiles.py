"""What sets each cluster apart, in a table's own units and categories."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import in_parallel
from briskit._errors import InputError
from briskit._table import Kind, settle_columns
from briskit._table.cells import Cells, unique_with_codes
from briskit._table.readings import Reading, read_columns
from briskit._table.tables import as_array, as_series, dense_table
from briskit._table.values import is_gap
from briskit._table.wording import counted, percent
from briskit.cluster._profiles_traits import Grouping, Trait, describe_column

_TRAITS_PRINTED = 4


@dataclass(frozen=True)
class ClusterProfile:
    """`traits` come strongest first. `typical` has each column's median or commonest level, or None if it has none."""

    label: int | float | str
    size: int
    share: float
    traits: tuple[Trait, ...]
    typical: dict[str, float | str | None]

    @property
    def title(self) -> str:
        name = "In no cluster" if self.label == -1 else f"Cluster {self.label}"
        return f"{name}: {counted(self.size, 'row')} ({percent(self.share)})"

    @property
    def sentences(self) -> list[str]:
        """About the leading traits."""
        return [trait.text for trait in self.traits[:_TRAITS_PRINTED]] or ["No single column sets it apart."]

    def __str__(self) -> str:
        return "\n  ".join([self.title, *self.sentences])


@dataclass(frozen=True)
class ClusterProfiles:
    """A sequence of profiles, in the order of their labels with -1 last. `typical` is that of all rows."""

    clusters: tuple[ClusterProfile, ...]
    typical: dict[str, float | str | None]

    def __len__(self) -> int:
        return len(self.clusters)

    def __iter__(self) -> Iterator[ClusterProfile]:
        return iter(self.clusters)

    def __getitem__(self, position: int) -> ClusterProfile:
        return self.clusters[position]

    def __str__(self) -> str:
        return "\n".join(map(str, self.clusters))


def profile_clusters(
    frame: Any, labels: Any, *, kinds: Mapping[str, str] | None = None, date_format: str | None = None
) -> ClusterProfiles:
    """Each cluster's size, and the columns in which it differs most from all other rows.

    Parameters
    ----------
    frame : frame or 2-D array
        The table as people read it, before any scaling or encoding. Cells may be raw text, and may have gaps.
        Identifiers and free text are passed over.
    labels : 1-D array or series
        Each row's cluster, as a number or a text. -1 stands for no cluster.
    kinds, date_format : optional
        As for `briskit.read_table`.

    Returns
    -------
    ClusterProfiles
        Plain data, which prints as sentences. Each cluster has a `label`, `size`, `share`, `traits` and `typical`.

    References
    ----------
    Cliff (1993). Dominance statistics: ordinal analyses to answer ordinal questions.

    Examples
    --------
    >>> import polars as pl
    >>> rents = [f"${rent}" for rent in (*range(400, 510, 10), *range(900, 1010, 10))]
    >>> flats = pl.DataFrame({"rent": rents, "town": ["Ayr"] * 12 + ["Bath"] * 10})
    >>> print(profile_clusters(flats, [0] * 11 + [1] * 11)[0])
    Cluster 0: 11 rows (50%)
      rent is low: typically $450 (most are $410 to $490), against $950 elsewhere
      town is Ayr in 100% of rows, against 9% elsewhere
    """
    table = dense_table(frame, "profile_clusters")
    if 0 in table.shape:
        raise InputError(f"There is nothing to describe in a table of shape {table.shape}.")
    grouping = _read_labels(labels, table.shape[0])
    columns = settle_columns(table, kinds=kinds, date_format=date_format)
    return profile_readings(read_columns(table, columns), *grouping)


def profile_readings(readings: Sequence[Reading], labels: list[Any], codes: np.ndarray) -> ClusterProfiles:
    """Row `i` is in the cluster `labels[codes[i]]`, and each cluster has a row."""
    grouping = Grouping.of(codes)
    readings = [each for each in readings if each.kind not in (Kind.IDENTIFIER, Kind.TEXT)]
    described = in_parallel(lambda each: describe_column(each, grouping), readings, len(codes) * len(readings))
    clusters = []
    for at, (label, size) in enumerate(zip(labels, grouping.sizes.tolist(), strict=True)):
        traits = sorted((trait for each in described for trait in each.traits[at]), key=lambda trait: -trait.strength)
        typical = {each.name: each.typical[at] for each in described}
        clusters.append(ClusterProfile(label, size, size / len(codes), tuple(traits), typical))
    clusters.sort(key=lambda cluster: cluster.label == -1)
    return ClusterProfiles(tuple(clusters), {each.name: each.overall for each in described})


def _read_labels(labels: Any, n_rows: int) -> tuple[list[Any], np.ndarray]:
    cells = as_series(labels, "labels") or Cells("labels", as_array(labels, "labels"))
    if cells.source.shape != (n_rows,):
        raise InputError(f"The table has {n_rows} rows, but labels has the shape {cells.source.shape}. Give one a row.")
    values, codes = cells.distinct if cells.typed is None else Cells("labels", cells.typed).distinct
    used, codes = unique_with_codes(codes)
    values = [values[at] for at in used]
    if gaps := [at for at, value in enumerate(values) if is_gap(value)]:
        raise InputError(f"Row {np.isin(codes, gaps).argmax() + 1} has no label. Give -1 to a row in no cluster.")
    values = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
    order = sorted(range(len(values)), key=lambda at: (isinstance(values[at], str), values[at]))
    return [values[at] for at in order], np.argsort(order)[codes]
