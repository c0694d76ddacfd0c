"""The main commands: their options, and nothing of their work. A command's docstring is its `--help`."""

import sys
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Argument, Option

import graphetl
from graphetl.cli import output
from graphetl.cli.progress import progress_bar
from graphetl.errors import InputError
from graphetl.text import printable

SETTINGS: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}


def examples(*command_lines: str) -> str:
    """The end of a `--help`. The \\b keeps its lines from being joined."""
    return "\n".join(["\b", "Examples:", *(f"  graphetl {line}" for line in command_lines)])


app = typer.Typer(
    **SETTINGS,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=examples("init tables/ > job.yaml", "build --schema job.yaml", "inspect out/job"),
)


class Storage(StrEnum):
    """The choices of `--features`."""

    inline = "inline"
    shared = "shared"


class SampleForm(StrEnum):
    """The choices of `--samples`."""

    stored = "stored"
    live = "live"


SchemaFile = Annotated[str, Option(metavar="FILE", help="The YAML schema. A bare name is also looked up in ./schemas.")]
Data = Annotated[
    str | None, Option(metavar="FOLDER", help="Where the tables' paths start. Default: the schema's folder.")
]
FitFrom = Annotated[
    str | None, Option(metavar="DATASET", help="Apply the transforms that were fitted for this dataset.")
]
Features = Annotated[Storage | None, Option(help="Store features in every sample, or once.")]
Workers = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="Threads. Default: one per core.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is there, once the new one is whole.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"graphetl {graphetl.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn node, edge and label tables into sampled subgraphs for graph neural networks."""


@app.command(epilog=examples("build --schema job.yaml", "build --schema job.yaml --samples live --out out/live"))
def build(
    schema: SchemaFile,
    out: Annotated[str | None, Option(metavar="FOLDER", help="The dataset. Default: the schema's output.path.")] = None,
    data: Data = None,
    features: Features = None,
    samples: Annotated[SampleForm | None, Option(help="Write every sample, or the graph to draw them from.")] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Predict size and time, and write nothing.")] = False,
    fit_from: FitFrom = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Write the shards on this Ray cluster.")] = None,
) -> None:
    """Sample the tables into a dataset of Parquet shards, or finish an interrupted build."""
    storage = None if features is None else features.value
    options: dict[str, Any] = {"data": data, "features": storage, "workers": workers, "fit_from": fit_from}
    if dry_run:
        if ray:
            raise typer.BadParameter("--dry-run predicts a build on this machine, so it cannot take --ray")
        with progress_bar():
            estimate = graphetl.estimate(schema, out, **options)
        output.show(output.estimate_lines(estimate))
        return
    with progress_bar() as progress:
        form: Any = None if samples is None else samples.value
        result = graphetl.build(schema, out, **options, samples=form, overwrite=overwrite, ray=ray, progress=progress)
    output.show(output.build_lines(result))


@app.command(epilog=examples("sample out/job --out out/today --at 2025-10-15"))
def sample(
    dataset: Annotated[str, Argument(metavar="DATASET", help="The dataset whose schema, fits and hops to follow.")],
    out: Annotated[str, Option(metavar="FOLDER", help="The new dataset.")],
    at: Annotated[str | None, Option(metavar="TIME", help="The time of all samples, such as 2025-10-15.")] = None,
    roots: Annotated[str | None, Option(metavar="FILE", help="A table of roots. Default: all nodes.")] = None,
    type: Annotated[str | None, Option(metavar="NAME", help="Sample single nodes of this root type.")] = None,
    data: Annotated[str | None, Option(metavar="FOLDER", help="Read other tables, whose paths start here.")] = None,
    show_held_out: Annotated[bool, Option("--show-held-out", help="Let samples see the held-out links.")] = False,
    features: Features = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Write new, unlabelled samples the way a dataset's were drawn, for scoring or for embeddings."""
    storage: Any = None if features is None else features.value
    wanted: dict[str, Any] = {"at": at, "roots": roots, "type": type, "data": data, "show_held_out": show_held_out}
    with progress_bar() as progress:
        result = graphetl.sample(
            dataset, out, **wanted, features=storage, workers=workers, overwrite=overwrite, progress=progress
        )
    output.show(output.build_lines(result))


@app.command(epilog=examples("inspect out/job", "inspect out/job --sample 17", "inspect out/job --html job.html"))
def inspect(
    path: Annotated[str, Argument(metavar="PATH", help="A dataset or one shard.")],
    sample: Annotated[str | None, Option(metavar="ID", help="Show this sample.")] = None,
    json: Json = False,
    html: Annotated[str | None, Option(metavar="FILE", help="Write a page with charts and drawings.")] = None,
) -> None:
    """Describe a dataset or a shard, or show one sample."""
    from graphetl.inspection.page import write_page
    from graphetl.inspection.sample import find_sample, sample_facts
    from graphetl.inspection.summary import summarise
    from graphetl.inspection.terminal import MOST_ROWS, sample_lines, summary_lines
    from graphetl.storage.locations import Location

    data = graphetl.Dataset(path)
    if html:
        write_page(data, sample, html)
        print(printable(f"wrote {Location.of(html)}"), file=sys.stderr if json else sys.stdout)
    row = None if sample is None else find_sample(data, sample)
    if json:
        output.show_json(summarise(data) if row is None else sample_facts(data, row))
    elif html:
        return  # the page takes the place of the text
    elif row is None:
        output.show(summary_lines(data, summarise(data)))
    else:
        output.show(sample_lines(sample_facts(data, row, MOST_ROWS)))


@app.command(epilog=examples("validate --schema job.yaml --data exports/today"))
def validate(schema: SchemaFile, data: Data = None, fit_from: FitFrom = None, json: Json = False) -> None:
    """Report every problem in the schema and its tables. Nothing is written."""
    try:
        with progress_bar():
            result = graphetl.validate(schema, data=data, fit_from=fit_from)
    except InputError as error:
        if not json:
            raise
        output.show_json({"ok": False, "problems": [asdict(finding) for finding in error.findings]})
        raise typer.Exit(1) from None
    if json:
        output.show_json({"ok": True, "problems": [], **asdict(result)})
    else:
        output.show(output.validation_lines(result))


@app.command(epilog=examples("init tables/ > job.yaml", "init users.csv payments/ --label is_fraud > job.yaml"))
def init(
    paths: Annotated[list[str] | None, Argument(metavar="PATH...", help="Tables, or folders of them.")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    root: Annotated[str | None, Option(metavar="TYPE", help="The node type that samples are about.")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The encoding of the files that are not UTF-8, such as cp1252.")
    ] = None,
    json_schema: Annotated[
        bool, Option("--json-schema", help="Print the JSON Schema of schema files instead.")
    ] = False,
) -> None:
    """Print a schema inferred from the tables. Its guesses, and what it found, go to stderr."""
    if bool(paths) == json_schema:
        raise typer.BadParameter("give either tables or --json-schema")
    if json_schema:
        if label or root or encoding:
            raise typer.BadParameter("--json-schema takes no other option")
        from graphetl.schema.model import Schema

        output.show_json(Schema.model_json_schema())
        return
    from graphetl.inference.infer import infer_schema
    from graphetl.inference.remarks import Options, Remarks

    remarks = Remarks()
    with progress_bar():
        text = infer_schema(paths or (), Options(encoding, label, root), remarks)
    print(text, end="", flush=True)
    print("\n".join(map(printable, remarks.lines())), file=sys.stderr)
    if remarks.problems:
        raise typer.Exit(1)


@app.command(epilog=examples("verify out/job", "verify out/job --schema job.yaml"))
def verify(
    dataset: Annotated[str, Argument(metavar="DATASET", help="The dataset to check.")],
    schema: Annotated[
        str | None, Option(metavar="FILE", help="Also check the samples against this schema's tables.")
    ] = None,
    data: Data = None,
) -> None:
    """Check a dataset's checksums and structure, and with --schema its content and the leakage rules."""
    if data and not schema:
        raise typer.BadParameter("--data needs --schema")
    with progress_bar():
        result = graphetl.verify(dataset, schema, data=data)
    output.show(output.verification_lines(result))
