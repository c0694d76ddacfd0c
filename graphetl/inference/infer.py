"""`graphetl init`: from files to a first schema.

A folder in a fixed layout states its graph, and `layouts` translates that. For all other tables there are five steps:

1. `finding` gathers files into tables, and `tables` profiles each column once, with the build's own reader.
2. `keys` and `references` find what the ids name: from what a file states, then from names, and then from values.
3. `roles` makes each table a node type, an edge type or the samples, and `times` dates their rows.
4. `task` chooses what to predict, and `writing` puts the schema together.
5. `checking` runs the build's validation on it, and `mending` answers two problems of small data.
"""

from collections.abc import Sequence

from graphetl.errors import GraphETLError
from graphetl.inference.checking import check, unused_files
from graphetl.inference.finding import files_at, find_tables
from graphetl.inference.layouts.dgl import dgl_schema
from graphetl.inference.layouts.hgb import hgb_schema
from graphetl.inference.layouts.ogb import ogb_schema
from graphetl.inference.layouts.tu import tu_schema
from graphetl.inference.mending import mend
from graphetl.inference.remarks import Keys, Options, Remarks
from graphetl.inference.writing import schema_of_tables
from graphetl.schema.render import render
from graphetl.storage.locations import Location
from graphetl.text import quoted

_LAYOUTS = {"DGL": dgl_schema, "OGB": ogb_schema, "TU": tu_schema, "HGB": hgb_schema}
_DESCRIPTIONS = ("meta.yaml", "info.dat")  # a layout's files that `init` reads, and a build does not
_HEADING = (
    "Inferred from the tables: check the lines marked `guessed`, and choose the task under `samples`.",
    "Paths start from this file's folder, or from --data.",
)


def infer_schema(paths: Sequence[str], options: Options | None = None, remarks: Remarks | None = None) -> str:
    """A first schema for these files, folders and patterns, as YAML with a comment on each guess.

    What else there is to say goes to `remarks`, which also gets the problems of a schema that does not build.
    """
    options = options or Options()
    remarks = Remarks() if remarks is None else remarks
    _check_encoding(options.encoding)
    files = files_at(paths, remarks)
    schema = _fixed_layout_schema(files, options, remarks)
    if schema is None:
        schema = schema_of_tables(find_tables(files, options.encoding, remarks), options, remarks)
    while True:
        text = render(schema, *_HEADING, *remarks.unused_lines)
        remarks.problems, remarks.summary = check(text, files)
        if not (remarks.problems and mend(schema, remarks.problems[0], remarks)):
            return text


def _check_encoding(encoding: str | None) -> None:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise GraphETLError(f"--encoding: {quoted(str(encoding))} is not an encoding that Python knows") from None


def _fixed_layout_schema(files: list[Location], options: Options, remarks: Remarks) -> Keys | None:
    for layout, schema_of in _LAYOUTS.items():
        try:
            schema = schema_of(files, remarks)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise GraphETLError(f"this looks like the {layout} layout, but is not complete: {error!r}") from None
        if schema is None:
            continue
        for name, value in options._asdict().items():
            if value:
                raise GraphETLError(f"the {layout} layout states its own files and task, so it takes no --{name}")
        for file in unused_files(render(schema), files):
            if file.name not in _DESCRIPTIONS:
                remarks.unused[str(file)] = f"it is no table of the {layout} layout that a build needs"
        return schema
    return None
