"""Input past these is refused early. docs/scaling.md states them for users."""

SAMPLE_BYTES = 1 << 30
SAMPLE_EDGES = 20_000_000
LIVE_EDGES = 10 * SAMPLE_EDGES  # in the samples that a live dataset draws together
SAMPLE_NODES = 2 * SAMPLE_EDGES
NODES_PER_TYPE = (1 << 31) - 2
HOPS = 32
LAYERS = 1_000
NEGATIVES = 10_000
SPLITS = 1_000
FORECAST_TIMES = 1_000_000
FORECAST_SAMPLES = 200_000_000
DENSE_WIDTH = 1 << 17
ROW_BYTES = 64 << 20
SCHEMA_BYTES = 1 << 20
SCHEMA_VALUES = 200_000
RANGE_COLUMNS = 500_000
MADE_VALUES = 1 << 28  # values that no cell holds, which `fill` and `one_hot` make: this many in a table,
MADE_VALUES_PER_ROW = 4096  # or else this many in each row
TIME_SECONDS = 9_200_000_000  # from 1970, either way: June 1678 to July 2261
SQL_BRACKETS = 24
SQL_DEPTH = 200


def made_values_excess(made: int, rows: int) -> str | None:
    """The complaint about making up so many values for so many rows, if that is past the limit."""
    if made <= max(MADE_VALUES, MADE_VALUES_PER_ROW * rows):
        return None
    return (
        f"would make {made:,} values for {rows:,} rows; the limit is {MADE_VALUES:,}, or {MADE_VALUES_PER_ROW:,} a row"
    )
