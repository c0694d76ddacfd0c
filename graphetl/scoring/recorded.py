"""The schema and the tables that a dataset's manifest records."""

from graphetl.building.fingerprint import TableDigest, graph_patterns, sample_patterns
from graphetl.errors import DatasetError, StoreError
from graphetl.schema.load import schema_of_values
from graphetl.schema.model import Schema
from graphetl.shards.manifest import NAME, Manifest
from graphetl.storage.locations import PathLike


def recorded_schema(manifest: Manifest, data: PathLike | None) -> Schema:
    """The schema that the dataset was built from. Its tables are in `data`, or else where they were then."""
    if manifest.sampled_from:
        raise DatasetError(
            f"{manifest.folder} was itself written by `sample`, so it does not know what is held out: "
            "name the dataset that it came from"
        )
    if "nodes" not in manifest.job:
        raise DatasetError(f"{manifest.folder} was imported, so it does not know how its samples were drawn")
    samples = dict(manifest.job.get("samples", {}))
    if "path" not in samples:  # they follow from `edge`, and a schema may not state them
        samples.pop("roots", None)
    if "forecast" in samples:  # likewise
        del samples["time"]
    folder = manifest.tables.get("folder") if data is None else data
    return schema_of_values(manifest.job | {"samples": samples}, manifest.folder / NAME, folder)


def unchanged_tables(manifest: Manifest, schema: Schema, workers: int) -> TableDigest:
    """The digest of a stored dataset's own tables. Raises unless they are still as they were."""
    if not manifest.tables:
        raise DatasetError(f"{manifest.folder} does not record where its tables are: name their folder with --data")
    try:
        tables = TableDigest([*graph_patterns(schema), *sample_patterns(schema)], schema.data, workers)
    except StoreError as error:
        raise StoreError(f"{error}\nA manifest keeps no credentials: give the tables' whole URL with --data") from None
    if tables.value != manifest.tables["digest"]:
        change = "have changed" if tables.is_complete else "have changed or moved"
        raise DatasetError(
            f"the tables in {schema.data} {change} since {manifest.folder} was built: "
            "to sample them as they are now, name their folder with --data"
        )
    return tables
