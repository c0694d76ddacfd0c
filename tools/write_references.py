"""Write the three reference pages, and the JSON Schema, from the code: ./run python tools/write_references.py"""

import inspect
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import typer

import graphetl
from graphetl.cli import commands
from graphetl.schema.model import Schema

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- tools/write_references.py writes this page from the code. -->"

# The classes' other methods are for graphetl's own use.
METHODS = {
    "Dataset": ["subset", "ids", "set_epoch"],
    "Loader": ["set_epoch", "state_dict", "load_state_dict"],
    "Collate": [],
    "Batch": ["graph", "to_torch", "to_paddle", "to_pyg", "to_dgl", "to_pgl", "to_fixed_fanout"],
    "Subgraphs": ["layers"],
    "Graph": ["sample", "ids", "n_id", "edges", "roots", "columns", "to_pyg", "to_dgl"],
}
MADE_BY_GRAPHETL = ("Batch", "Subgraphs")
TYPE_NAMES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}


def command_line() -> Iterator[str]:
    """The blocks of the page on the commands."""
    yield "# Command reference"
    yield "Each command exits with 0 on success, with 1 for bad data or a bad schema, and with 2 for bad usage."
    yield from _command(typer.main.get_command(commands.app), "graphetl")


def _command(command: Any, name: str) -> Iterator[str]:
    yield f"## `{name}`"
    yield inspect.cleandoc(command.help)
    if command.epilog:
        examples = [line.strip() for line in command.epilog.splitlines() if line.startswith("  ")]
        yield "\n".join(["```sh", *examples, "```"])
    context = typer.Context(command)
    rows = [
        (f"`{own.get_help_record(context)[0]}`", f"{own.help} Required." if own.required else own.help)
        for own in command.params
    ]
    if rows:
        yield _table(("option", "meaning"), rows)
    for own_name, subcommand in getattr(command, "commands", {}).items():
        yield from _command(subcommand, f"{name} {own_name}")


def python_api() -> Iterator[str]:
    """The blocks of the page on the Python API."""
    yield "# Python reference"
    yield "All names are in the package `graphetl`. [Loading](loading.md) explains how they go together."
    public = {name: getattr(graphetl, name) for name in graphetl.__all__}
    for name, function in public.items():
        if inspect.isfunction(function):
            yield from _entry("##", name, function)
    for name, methods in METHODS.items():
        yield from _entry("##", name, public[name], has_signature=name not in MADE_BY_GRAPHETL)
        for method in methods:
            member = getattr(public[name], method)
            yield from _entry("###", f"{name}.{method}", member, has_signature=callable(member))
    errors = {name: own for name, own in public.items() if inspect.isclass(own) and issubclass(own, Exception)}
    yield "## Errors"
    yield "`SchemaError` and `DataError` have their problems as data, in `findings`."
    yield _table(("error", "meaning"), [(f"`{name}`", own.__doc__) for name, own in errors.items()])


def _entry(level: str, name: str, thing: Any, has_signature: bool = True) -> Iterator[str]:
    yield f"{level} `{name}`"
    if has_signature:
        yield f"```python\n{name}{_signature(thing)}\n```"
    yield inspect.cleandoc(thing.__doc__)


def _signature(function: Callable[..., Any]) -> str:
    """Without its annotations, which each version of Python prints in another way."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([own.replace(annotation=own.empty) for own in parameters if own.name != "self"]))


def schema_keys() -> Iterator[str]:
    """The blocks of the page on the schema's keys."""
    yield "# Schema reference"
    yield "These are all keys of a schema file. [The schema](schema.md) explains them with examples."
    whole = Schema.model_json_schema()
    sections = whole["$defs"] | {"Schema": whole}
    waiting = ["Schema"]
    for name in waiting:  # it grows as sections name further ones
        yield f"## {name}"
        yield sections[name]["description"]
        required = sections[name].get("required", [])
        keys = sections[name]["properties"]
        rows = [(f"`{key}`", _forms(own, waiting), _meaning(own, key in required)) for key, own in keys.items()]
        yield _table(("key", "value", "meaning"), rows)


def _forms(value: dict[str, Any], sections: list[str]) -> str:
    """What a value may be, in words. The sections that it names are added to `sections`."""
    if "$ref" in value:
        name = value["$ref"].rpartition("/")[2]
        sections += [] if name in sections else [name]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in value:
        forms = [_forms(own, sections) for own in value["anyOf"] if own.get("type") != "null"]
        return "; ".join(dict.fromkeys(forms))
    if "enum" in value or "const" in value:
        return ", ".join(f"`{_yaml(choice)}`" for choice in value.get("enum") or [value["const"]])
    if value["type"] == "array":
        return f"list of ({_forms(value['items'], sections)})"
    if value["type"] == "object":
        return f"names to ({_forms(value['additionalProperties'], sections)})"
    return TYPE_NAMES[value["type"]]


def _meaning(value: dict[str, Any], is_required: bool) -> str:
    default = value.get("default")
    has_default = default is not None and default is not False
    ending = " Required." if is_required else f" Default: `{_yaml(default)}`." if has_default else ""
    return " ".join(value["description"].split()) + ending


def _yaml(value: object) -> str:
    return value if isinstance(value, str) and value.isidentifier() else json.dumps(value)


def _table(heading: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    """Outside code, angle brackets would be taken for HTML."""

    def cell(text: str) -> str:
        pieces = text.replace("|", "\\|").split("`")
        return "`".join(piece if position % 2 else piece.replace("<", "&lt;") for position, piece in enumerate(pieces))

    lines = [heading, ("---",) * len(heading), *(map(cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def references() -> dict[str, str]:
    """Each file's content, by its path in the repository."""
    pages = {"commands": command_line, "python": python_api, "schema": schema_keys}
    files = {f"docs/reference-{name}.md": "\n\n".join([*blocks(), NOTICE]) + "\n" for name, blocks in pages.items()}
    return files | {"schemas/graphetl.schema.json": json.dumps(Schema.model_json_schema(), indent=2) + "\n"}


if __name__ == "__main__":
    for path, content in references().items():
        (ROOT / path).write_text(content)
