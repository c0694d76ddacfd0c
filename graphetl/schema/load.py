"""Load a schema from its file, and turn what is wrong with it into errors that name their lines."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from graphetl import limits
from graphetl.errors import Finding, SchemaError
from graphetl.schema.base import Mistake
from graphetl.schema.model import Key, Schema, SchemaFile
from graphetl.schema.resolve import resolve
from graphetl.schema.yaml_reader import YamlReader, file_error
from graphetl.storage.locations import Location, PathLike, shown
from graphetl.text import byte_size, quoted


def load_schema(path: PathLike, data: PathLike | None = None) -> Schema:
    """The frozen, resolved schema in a file. A bare file name is also looked for in `schemas/`.

    The tables' paths start from `data`, or else from the file's folder.
    """
    file = _find(Location.of(path))
    size = file.info().size
    if size > limits.SCHEMA_BYTES:
        message = f"is {byte_size(size)}; a schema can be {byte_size(limits.SCHEMA_BYTES)}"
        raise file_error(file, None, message, "name columns as f0..f999")
    return parse_schema(file.read(), file, data)


def parse_schema(content: bytes, file: Location, data: PathLike | None = None) -> Schema:
    """The frozen, resolved schema that `file` would give if it held `content`. The file need not exist."""
    reader = YamlReader(file)
    values = reader.read(content)
    return _resolved(values, SchemaFile(file, reader.lines), data)


def schema_of_values(values: Any, file: Location, data: PathLike | None) -> Schema:
    """The frozen, resolved schema that `file` records as plain values. Its errors name their keys, and no line."""
    return _resolved(values, SchemaFile(file, dict.fromkeys(_keys_of(values))), data)


def _keys_of(values: Any, above: Key = ()) -> Iterator[Key]:
    if isinstance(values, dict | list):
        for step, value in values.items() if isinstance(values, dict) else enumerate(values):
            yield (*above, step)
            yield from _keys_of(value, (*above, step))


def _resolved(values: Any, schema_file: SchemaFile, data: PathLike | None) -> Schema:
    try:
        schema = resolve(Schema.model_validate(values))
    except ValidationError as error:
        raise SchemaError(_findings(error, schema_file)) from None
    except Mistake as mistake:
        raise SchemaError([schema_file.finding(mistake.path, str(mistake))]) from None
    data_folder = schema_file.location.parent if data is None else Location.of(data)
    return schema.located(schema_file, data_folder)


def read_yaml(file: Location) -> Any:
    """Any YAML file as plain values, by the rules and limits for a schema."""
    return YamlReader(file).read(file.read())


def _find(file: Location) -> Location:
    if file.is_file():
        return file
    is_bare_name = str(file) == file.name
    fallback = Location.of("schemas") / file.name
    if is_bare_name and fallback.is_file():
        return fallback
    raise file_error(file, None, "there is no such schema file", "`graphetl init TABLE...` prints a first schema")


def _findings(error: ValidationError, file: SchemaFile) -> list[Finding]:
    """pydantic's errors as findings, in the order of their lines.

    A value that fits no member of a union has an error for each member, so only the last error of a key is kept.
    Missing keys all point at the mapping that lacks them, and each of them is kept.
    """
    findings: dict[tuple[str, Key], Finding] = {}
    for detail in error.errors():
        key, message = _explain(detail)
        finding = file.finding(key, message)
        subject = finding.examples[0].message.partition(": ")[0]
        missing_key = key[-1:] if detail["type"] == "missing" else ()
        findings[subject, missing_key] = finding
    return sorted(findings.values(), key=lambda finding: finding.examples[0].line or 0)


def _explain(detail: Mapping[str, Any]) -> tuple[Key, str]:
    """The key that one of pydantic's errors is about, and its message in the schema's own words."""
    key = detail["loc"]
    value = detail["input"]
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, Mistake):
        return (*key, *cause.path), str(cause)
    if detail["type"] == "missing":
        return key, f"needs `{key[-1]}`"
    if value is None and detail["type"] == "string_type":
        return key, "is empty, or is YAML's null; to mean that word, put it in quotes"
    wanted = re.sub(r"a valid dictionary.*", "a mapping of keys to values", detail["msg"]).removeprefix("Input ")
    if isinstance(value, dict | list):
        return key, wanted
    return key, f"{quoted(shown(str(value)))} {wanted}"
