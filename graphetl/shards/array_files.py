"""One array as an .npy file, which is mapped, and checked block by block as its rows are needed."""

import io
from tokenize import TokenError

import numpy as np

from graphetl.arrays.memory import raw
from graphetl.arrays.segments import expand, slices
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, Array
from graphetl.errors import BadFile
from graphetl.shards.manifest import Entry
from graphetl.shards.stored import WRONG_CHECKSUM, StoredFile, blaming, parsing
from graphetl.storage.cache import CachedCopy
from graphetl.storage.checksums import Checklist, crc32, crc32_of_parts
from graphetl.storage.mapping import Buffer

_SMALLEST_BLOCK = 4 << 20
_MOST_BLOCKS = 4096
_HEADER_BYTES = 4096  # at most


def _block_bytes(file_bytes: int) -> int:
    """The smallest power of two, from 4 MiB on, that cuts a file into few enough blocks. It is part of the format."""
    size = _SMALLEST_BLOCK
    while size * _MOST_BLOCKS < file_bytes:
        size *= 2
    return size


def write_array(path: str, array: Array) -> Entry:
    """Write a local file, and describe it."""
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, np.lib.format.header_data_from_array_1_0(array))
    header = buffer.getvalue()
    values = raw(array)
    size = len(header) + len(values)
    blocks = []
    with open(path, "wb") as file:
        for block in slices(size, _block_bytes(size)):
            checksum = 0
            for piece in (header[block], values[max(block.start - len(header), 0) : block.stop - len(header)].data):
                file.write(piece)
                checksum = crc32(piece, checksum)
            blocks.append((checksum, block.stop - block.start))
    block_checksums = [checksum for checksum, _ in blocks] if len(blocks) > 1 else None
    return Entry(path, size, crc32_of_parts(blocks), block_checksums=block_checksums)


class ArrayFile:
    """An array file of an open dataset. Call `check_rows` or `check_all` before reading from `array`."""

    def __init__(self, stored: StoredFile) -> None:
        entry = stored.entry
        if stored.size != entry.bytes:
            raise BadFile(stored.location, f"is {stored.size:,} bytes long, not {entry.bytes:,}")
        self.stored = stored
        self._checksums = entry.block_checksums or [entry.checksum]
        self._block_bytes = _block_bytes(entry.bytes) if entry.block_checksums else max(entry.bytes, 1)
        self._checked = Checklist(len(self._checksums))

    @cached_property
    def _mapped(self) -> tuple[Buffer, CachedCopy | None]:
        def check_download(content: Buffer) -> None:
            self._check_whole(content)
            self._checked.tick(slice(None))

        return self.stored.content(check_download)

    @cached_property
    def array(self) -> Array:
        """The values. Only their shape and dtype have been checked."""
        content, _ = self._mapped
        self._require(np.array([0]))
        header = io.BytesIO(content[:_HEADER_BYTES].to_pybytes())
        with parsing(self.stored.location):
            try:
                np.lib.format.read_magic(header)
                shape, _, dtype = np.lib.format.read_array_header_1_0(header)
            except (SyntaxError, TokenError) as error:
                raise ValueError(error) from None
            return np.frombuffer(content, dtype, offset=header.tell()).reshape(shape)

    @property
    def unchecked_bytes(self) -> int:
        """About how much is left to check."""
        return self._checked.unchecked_count * self._block_bytes

    def check_rows(self, starts: I64, stops: I64) -> None:
        """Check the blocks that hold the rows from each start to its stop."""
        header_bytes = self.stored.size - self.array.nbytes
        row_bytes = self.array[:1].nbytes
        firsts = (header_bytes + starts * row_bytes) // self._block_bytes
        lasts = (header_bytes + stops * row_bytes - 1) // self._block_bytes
        self._require(expand(firsts, lasts + 1 - firsts))

    def check_all(self) -> None:
        """Check the blocks that are left."""
        self._require(np.arange(len(self._checksums)))

    def check_stored(self) -> None:
        """Check every byte of the file itself, past the cache."""
        if self.stored.location.is_local:
            return self.check_all()
        with self.stored.open() as file:
            for block in range(len(self._checksums)):
                checksum = 0
                for part in slices(self._block_bytes, _SMALLEST_BLOCK):
                    checksum = crc32(file.read(part.stop - part.start), checksum)
                self._compare(block, checksum)

    def _require(self, blocks: I64) -> None:
        content, copy = self._mapped
        with blaming(copy):
            self._checked.require(blocks, lambda block: self._check_block(content, block))

    def _check_whole(self, content: Buffer) -> None:
        if content.size != self.stored.size:
            raise BadFile(self.stored.location, WRONG_CHECKSUM)
        for block in range(len(self._checksums)):
            self._check_block(content, block)

    def _check_block(self, content: Buffer, block: int) -> None:
        self._compare(block, crc32(content[block * self._block_bytes : (block + 1) * self._block_bytes]))

    def _compare(self, block: int, checksum: int) -> None:
        if checksum != self._checksums[block]:
            raise BadFile(self.stored.location, WRONG_CHECKSUM)
