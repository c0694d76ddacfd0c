"""`python -m graphetl`."""

from graphetl.cli import script

script()
