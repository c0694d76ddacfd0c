"""The `graphetl agl` commands: their options, and nothing of their work."""

from dataclasses import fields
from typing import Annotated

import typer
from typer import Argument, Option

from graphetl.cli import output
from graphetl.cli.commands import SETTINGS, Overwrite, Workers, examples

app = typer.Typer(
    **SETTINGS, help="Move a job or its samples between AGL and graphetl.", epilog=examples("agl export out/job csv/")
)


def _flag(name: str, help: str) -> typer.models.OptionInfo:
    """An option spelled as in AGL's launcher. Typer would turn its underscores into dashes."""
    return Option(f"--{name}", metavar="TEXT", help=help)


@app.command(
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    epilog=examples("agl schema --input_node_table_name n.csv --input_edge_table_name e.csv --subgraph_spec spec.json"),
)
def schema(
    context: typer.Context,
    input_node_table_name: Annotated[str, _flag("input_node_table_name", "The node table.")],
    input_edge_table_name: Annotated[str, _flag("input_edge_table_name", "The edge table.")],
    subgraph_spec: Annotated[str, _flag("subgraph_spec", "The spec itself, or a file that holds it.")],
    input_label_table_name: Annotated[str | None, _flag("input_label_table_name", "The label table.")] = None,
    output_table_name_prefix: Annotated[
        str | None, _flag("output_table_name_prefix", "Where the dataset goes.")
    ] = None,
    algorithm: Annotated[str, _flag("algorithm", "AGL's algorithm, which gives the level.")] = "node_level",
    neighbor_distance: Annotated[int, Option("--neighbor_distance", min=0, max=1000, help="The number of hops.")] = 2,
    sample_condition: Annotated[str, _flag("sample_condition", "How neighbours are drawn.")] = "",
    filter_condition: Annotated[str, _flag("filter_condition", "Which neighbours may be drawn.")] = "",
    train_flag: Annotated[str | None, _flag("train_flag", "The column that names the splits.")] = None,
    remove_edge_among_roots: Annotated[
        str, _flag("remove_edge_among_roots", "Whether a link's own edge is hidden.")
    ] = "false",
    store_id_in_subgraph: Annotated[str, _flag("store_id_in_subgraph", "Whether samples keep their ids.")] = "true",
    hegnn_mode: Annotated[str, _flag("hegnn_mode", "What a heterogeneous sample keeps.")] = "path",
    label_level: Annotated[str, _flag("label_level", "Whether labels are on nodes or graphs.")] = "label_on_node",
    index_metas: Annotated[
        str | None, _flag("index_metas", "Needs no translation: graphetl makes its own indexes.")
    ] = None,
    mode: Annotated[str | None, _flag("mode", "Needs no translation: there is no Spark.")] = None,
    jar_resource_path: Annotated[
        str | None, _flag("jar_resource_path", "Needs no translation: there is no Java.")
    ] = None,
) -> None:
    """Print the schema that is equivalent to AGL's launcher flags."""
    from graphetl.agl.translate import AglJob, translate

    if context.args:
        raise typer.BadParameter(f"{context.args[0]} is not a flag of AGL's launcher that graphetl can translate")
    flags = {field.name: context.params[field.name] for field in fields(AglJob)}
    print(translate(AglJob(**flags)), end="")


@app.command(epilog=examples("agl export out/job csv/"))
def export(
    dataset: Annotated[str, Argument(metavar="DATASET", help="The dataset to write out.")],
    folder: Annotated[str, Argument(metavar="FOLDER", help="Where the CSV files go.")],
    workers: Workers = None,
    overwrite: Overwrite = False,
    keep_formulas: Annotated[
        bool, Option("--keep-formulas", help="Also write cells that a spreadsheet would run, such as =A1 or @name.")
    ] = False,
) -> None:
    """Write each split as <split>.csv, as AGL's datasets read it."""
    from graphetl.agl.export import export_samples

    written = export_samples(dataset, folder, workers, overwrite, keep_formulas)
    output.show(f"{file}: {rows:,} samples" for file, rows in written.items())


@app.command(
    "import", epilog=examples("agl import train.csv test.csv --spec spec.json --dense label:1:int64 --out out/job")
)
def import_(
    samples: Annotated[
        list[str], Argument(metavar="SAMPLES.csv...", help="Files or globs. SPLIT=FILE names the split.")
    ],
    spec: Annotated[str, Option(metavar="SPEC", help="AGL's subgraph spec, or a file that holds it.")],
    out: Annotated[str, Option(metavar="DATASET", help="The new dataset.")],
    dense: Annotated[list[str] | None, Option(metavar="NAME:DIM[:DTYPE[:SEP]]", help="A column of numbers.")] = None,
    multi_dense: Annotated[
        list[str] | None,
        Option(metavar="NAME:DIM[:DTYPE[:SEP[:ROOT_SEP]]]", help="A column with numbers for each root."),
    ] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn samples that AGL wrote into a dataset. Other columns stay text."""
    from graphetl.agl.columns import NumberColumn
    from graphetl.agl.importing import import_samples

    try:
        declared = [NumberColumn.parse(text, per_root=False) for text in dense or ()]
        declared += [NumberColumn.parse(text, per_root=True) for text in multi_dense or ()]
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    result = import_samples(samples, spec, out, declared, workers, overwrite)
    output.show(output.build_lines(result))
