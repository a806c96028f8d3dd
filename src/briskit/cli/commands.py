"""The commands and their options. Each imports its workflow only when it runs, so that help comes at once."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import briskit
from briskit._errors import InputError
from briskit.cli.terminal import StandardOutput, print_json, print_result, running, showing_progress, tell

app = typer.Typer(
    help="From a table to a model, and from the model to predictions.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class Method(StrEnum):
    KMEANS = "kmeans"
    HIERARCHICAL = "hierarchical"
    DBSCAN = "dbscan"


Data = Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV, Parquet, Excel, JSON Lines or ARFF file.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file, as `briskit fit` or `cluster` writes it.")]
Sep = Annotated[str | None, Option(metavar="CHAR", help="The separator of a CSV file, such as ';' or tab.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding of a text file, such as cp1252.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook, by name or number.")]
Drop = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. May be repeated.")]
Kinds = Annotated[
    list[str] | None,
    Option(metavar="COL=KIND", help="Read a column as number, category, date, text or identifier. May be repeated."),
]
DateFormat = Annotated[str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same model.")]
Threads = Annotated[int | None, Option(min=1, metavar="N", help="Use at most N threads. Results stay the same.")]
Json = Annotated[bool, Option("--json", help="Give the result as JSON.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"briskit {briskit.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def profile(
    data: Data,
    target: Annotated[
        str | None, Option(metavar="COL", help="The column to predict. Finds the columns that give it away.")
    ] = None,
    kind: Kinds = None,
    date_format: DateFormat = None,
    sep: Sep = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Describe a table's columns, and find what would spoil a model."""
    with running(threads):
        with showing_progress():
            from briskit.cli.profile_view import show_profile
            from briskit.workflows.profiling.table import profile_file
            from briskit.workflows.source import Source

            kinds = dict(map(_column_and_kind, kind or ()))
            result = profile_file(Source(data, sep, encoding, sheet), target, kinds=kinds, date_format=date_format)
        print_result(result, as_json, show_profile)


@app.command()
def fit(
    data: Data,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    out: Annotated[
        Path | None, Option(metavar="MODEL", help="The model file. By default a new one, named after DATA.")
    ] = None,
    drop: Drop = None,
    task: Annotated[Task | None, Option(case_sensitive=False, help="By default, told from the target.")] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What the winner is chosen by. For classes: log_loss (default), auc, average_precision, accuracy, "
            "balanced_accuracy, f1, precision, recall. For quantities: rmse (default), mae, r2.",
        ),
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="LABEL", help="The class, of two, that precision and recall are about.")
    ] = None,
    seed: Seed = 0,
    kind: Kinds = None,
    date_format: DateFormat = None,
    sep: Sep = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Compare models on a table and save the best."""
    with running(threads):
        with showing_progress():
            from briskit.cli.views import show_model
            from briskit.workflows.fitting import fit_file
            from briskit.workflows.source import Source

            summary = fit_file(
                Source(data, sep, encoding, sheet),
                target,
                out=out,
                drop=drop or (),
                task=task,
                metric=metric,
                positive=positive,
                seed=seed,
                kinds=dict(map(_column_and_kind, kind or ())),
                date_format=date_format,
            )
        print_result(summary, as_json, show_model)


def _column_and_kind(option: str) -> tuple[str, str]:
    name, equals, kind = option.rpartition("=")
    if not equals:
        raise InputError(f"--kind takes COL=KIND, such as postcode=category, not {option!r}.")
    return name, kind


@app.command()
def cluster(
    data: Data,
    k: Annotated[
        int | None,
        Option("--k", "-k", min=2, max=1000, metavar="N", help="The number of clusters. By default it is chosen."),
    ] = None,
    method: Annotated[
        Method, Option(case_sensitive=False, help="dbscan finds its own number, and noise.")
    ] = Method.KMEANS,
    drop: Drop = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="For the rows with their clusters. By default a new file, named after DATA."),
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Save a model, with which `briskit predict` assigns new rows.")
    ] = None,
    seed: Seed = 0,
    kind: Kinds = None,
    date_format: DateFormat = None,
    sep: Sep = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Find groups of like rows, and say what sets each apart."""
    with running(threads):
        with showing_progress():
            from briskit.cli.cluster_view import show_clustering
            from briskit.workflows.clustering.files import cluster_file
            from briskit.workflows.source import Source

            result = cluster_file(
                Source(data, sep, encoding, sheet),
                k=k,
                method=method.value,
                drop=drop or (),
                out=out,
                model_path=model,
                seed=seed,
                kinds=dict(map(_column_and_kind, kind or ())),
                date_format=date_format,
            )
        print_result(result, as_json, show_clustering)


@app.command()
def predict(
    model: Model,
    data: Data,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .csv, .tsv, .parquet, .jsonl or .json file. By default, standard output."),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add a column with the probability of each class.")] = False,
    explain: Annotated[
        bool, Option("--explain", help="Add the three columns that moved each prediction most, and by how much.")
    ] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column of DATA to the output. May be repeated.")
    ] = None,
    sep: Sep = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Write a prediction for each row of a table."""
    with running(threads):
        from briskit.workflows.predicting import predict_file
        from briskit.workflows.source import Source, check_output
        from briskit.workflows.writing import write_delimited, write_json, write_table

        batches = predict_file(model, Source(data, sep, encoding, sheet), proba=proba, explain=explain, keep=keep or ())
        if out is None:  # no bar: the rows may reach the same terminal, directly or through a pipe
            (write_json if as_json else write_delimited)(batches, StandardOutput())
            return
        check_output(out, [model, data])
        with showing_progress():
            n_rows = write_table(batches, out)
        if as_json:
            print_json({"rows": n_rows, "out": str(out)})
        else:
            tell(f"Wrote {n_rows:,} row{'s' * (n_rows != 1)} to {out}")


@app.command()
def evaluate(
    model: Model,
    data: Data,
    target: Annotated[
        str | None, Option(metavar="COL", help="The column of true answers. By default, the model's target.")
    ] = None,
    sep: Sep = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Score a model on a table that holds the true answers."""
    with running(threads):
        with showing_progress():
            from briskit.cli.views import show_evaluation
            from briskit.workflows.evaluating import evaluate_file
            from briskit.workflows.source import Source

            result = evaluate_file(model, Source(data, sep, encoding, sheet), target=target)
        print_result(result, as_json, show_evaluation)


@app.command()
def show(model: Model, as_json: Json = False) -> None:
    """Say what a model reads, and how it was chosen."""
    with running():
        from briskit.cli.cluster_view import show_clustering
        from briskit.cli.views import show_model
        from briskit.workflows.files import load_fitted
        from briskit.workflows.summary import summarize

        fitted = load_fitted(model)
        if isinstance(fitted, briskit.AutoClusterer):
            print_result(fitted.result_, as_json, show_clustering)
        else:
            print_result(summarize(fitted), as_json, show_model)


@app.command()
def warmup(as_json: Json = False) -> None:
    """Compile every kernel now, so that no later run has to."""
    with running():
        with showing_progress():
            from briskit.cli.views import show_cache
            from briskit.workflows.warmup import warm_up

            cache = warm_up()
        print_result({"cache": str(cache)}, as_json, show_cache)
