"""Tell a file's format, and open the text of one that may be compressed."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pyarrow as pa

from graphetl.errors import DataError, bad_file
from graphetl.storage.locations import Location
from graphetl.storage.patterns import is_hidden

ENCODING_FIX = "save it as UTF-8, or name its encoding: `csv: {encoding: cp1252}`, `csv: {encoding: utf-16}`"
OTHER_FORMAT = "file format"  # the rule that a file breaks if it is neither CSV nor Parquet

_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_PARQUET_MARK = b"PAR1"
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|zst|lz4|xz|zip)$")
_FORMATS_BY_SUFFIX = {
    "JSON": (".json", ".geojson"),
    "JSON Lines": (".jsonl", ".ndjson"),
    "an Excel or OpenDocument spreadsheet": (".xlsx", ".xlsm", ".xls", ".ods"),
    "a NumPy file": (".npy", ".npz"),
    "a Python pickle": (".pkl", ".pickle", ".pt", ".pth"),
    "a tar archive": (".tar", ".tgz"),
    "XML": (".xml", ".graphml", ".gexf"),
    "ORC": (".orc",),
    "a MATLAB file": (".mat",),
}
_FORMATS_BY_START = {
    _PARQUET_MARK + b"\x15": "compressed Parquet",
    b"\x93NUMPY": "a NumPy file",
    b"ARROW1\0": "an Arrow or Feather file",
    b"Obj\x01": "Avro",
    b"SQLite format 3\0": "an SQLite database",
    b"\x89HDF": "HDF5",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"%%MatrixMarket matrix array": "a dense Matrix Market file",
    b"PK\x03\x04": "a zip archive whose name does not end in .zip",
    b"\x1f\x8b": "gzip whose name does not end in .gz",
    b"\xfd7zXZ": "xz whose name does not end in .xz",
    b"\x28\xb5\x2f\xfd": "Zstandard whose name does not end in .zst",
}
_UNREADABLE = (OSError, EOFError, pa.ArrowException, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def is_parquet(file: Location) -> bool:
    """Whether a file's name says that it is Parquet, or else its first and last bytes. Hive's parts have no suffix."""
    if file.name.lower().endswith(_PARQUET_SUFFIXES):
        return True
    with _reading(file), file.open() as content:
        size = content.size()
        if size < 2 * len(_PARQUET_MARK) or content.read(len(_PARQUET_MARK)) != _PARQUET_MARK:
            return False
        content.seek(size - len(_PARQUET_MARK))
        return content.read(len(_PARQUET_MARK)) == _PARQUET_MARK


def is_compressed(file: Location) -> bool:
    """Whether its name says so."""
    return _COMPRESSION_SUFFIX.search(file.name.lower()) is not None


def refuse_by_name(file: Location) -> None:
    """Raise for a file whose suffix is that of a format which is not read."""
    name = _COMPRESSION_SUFFIX.sub("", file.name.lower())
    for described, suffixes in _FORMATS_BY_SUFFIX.items():
        if name.endswith(suffixes):
            raise _other_format(file, described)


def refuse_by_content(file: Location, head: bytes) -> None:
    """Raise for a file that starts as another format does."""
    for start, described in _FORMATS_BY_START.items():
        if head.startswith(start):
            raise _other_format(file, described)


def _other_format(file: Location, described: str) -> DataError:
    fix = "save the table as Parquet, or as CSV, which may be .gz, .zst, .bz2, .xz or .zip"
    return bad_file(OTHER_FORMAT, str(file), None, f"is {described}, which is not read as a table", fix)


@contextmanager
def open_as_utf8(file: Location, encoding: str) -> Iterator[pa.NativeFile]:
    """A file's text as a stream of UTF-8. A file that is UTF-8 already passes through unchecked."""
    try:
        with _reading(file), ExitStack() as closing:
            yield pa.transcoding_input_stream(_decompressed(file, closing), encoding, "utf-8")
    except UnicodeError:
        raise bad_file("encoding", str(file), None, f"the file is not {encoding} text", ENCODING_FIX) from None


@contextmanager
def _reading(file: Location) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise bad_file("unreadable file", str(file), None, f"cannot be read: {error}") from None


def _decompressed(file: Location, closing: ExitStack) -> pa.NativeFile:
    """Arrow knows all the compressions but these two."""
    name = file.name.lower()
    if not name.endswith((".xz", ".zip")):
        return closing.enter_context(file.stream(decompress=True))
    packed = closing.enter_context(file.open())
    unpacked = lzma.open(packed) if name.endswith(".xz") else _only_member(file, zipfile.ZipFile(packed))  # noqa: SIM115
    return pa.PythonFile(closing.enter_context(unpacked), "r")


def _only_member(file: Location, archive: zipfile.ZipFile) -> Any:
    names = [name for name in archive.namelist() if not name.endswith("/") and not any(map(is_hidden, name.split("/")))]
    if len(names) != 1:
        raise bad_file(OTHER_FORMAT, str(file), None, f"is a zip archive of {len(names):,} files, not one", "unpack it")
    refuse_by_name(file / f"./{names[0]}")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # it has a password, or an unusual compression
        raise zipfile.BadZipFile(error) from None
