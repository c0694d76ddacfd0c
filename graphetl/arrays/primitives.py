"""Machine operations for kernels. Each is written in Python, which says what it does, and in LLVM, which is fast."""

import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin as implements
from numba.extending import type_callable

from graphetl.arrays.jit import Function
from graphetl.arrays.types import U8, Array

_HAS_BOUNDS_CHECKS = bool(numba.config.BOUNDSCHECK)
_WORD = ir.IntType(64)
_INT32 = ir.IntType(32)
_BYTES = types.Array(types.uint8, 1, "C", readonly=True)


class _Call:
    """One call of a primitive while it is being compiled. `values` are its arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context = context
        self.builder = builder
        self.values = values
        self._types = signature.args

    def pointer(self, argument: int, count: Any = None) -> Any:
        """The address of array[index], from two arguments in a row. Bounds checks want `count` items from there."""
        array = self.context.make_array(self._types[argument])(self.context, self.builder, self.values[argument])
        index = self.values[argument + 1]
        if _HAS_BOUNDS_CHECKS and count is not None:
            beyond = self.builder.add(array.nitems, _WORD(1))
            for position in (index, self.builder.add(index, count)):
                cgutils.do_boundscheck(self.context, self.builder, position, beyond)
        return self.builder.gep(array.data, [index])


def _compiled_as(emit: Callable[[_Call], Any], result: Any = types.none) -> Callable[[Function], Function]:
    """In compiled kernels, replace the function by what `emit` builds."""

    def register(function: Function) -> Function:
        @type_callable(function)
        def signature_of(_: Any) -> Any:
            def typer(*arguments: Any) -> Any:
                return result(*(types.int64 if isinstance(given, types.Integer) else given for given in arguments))

            typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
            return typer

        @implements(function, types.VarArg(types.Any))
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(_Call(context, builder, signature, values))
            return context.get_dummy_value() if result is types.none else value

        return function

    return register


def _emit_copy(call: _Call) -> None:
    count = call.values[4]
    cgutils.raw_memcpy(call.builder, call.pointer(0, count), call.pointer(2, count), count, 1)


@_compiled_as(_emit_copy)
def copy_bytes(out: U8, to: int, source: U8, start: int, count: int) -> None:
    """Copy `count` bytes from source[start] to out[to]."""
    out[to : to + count] = source[start : start + count]


def _emit_stream(call: _Call) -> None:
    builder = call.builder
    vector = ir.VectorType(_WORD, 2).as_pointer()
    destination = builder.bitcast(call.pointer(0, _WORD(16)), vector)
    origin = builder.bitcast(call.pointer(2, _WORD(16)), vector)
    store = builder.store(builder.load(origin, align=1), destination, align=16)
    store.set_metadata("nontemporal", builder.module.add_metadata([_INT32(1)]))


@_compiled_as(_emit_stream)
def stream_16(out: U8, to: int, source: U8, start: int) -> None:
    """Copy 16 bytes to an aligned address, past the cache. Call `end_streaming` before anything reads them."""
    copy_bytes(out, to, source, start, 16)


@_compiled_as(lambda call: call.builder.fence("seq_cst"))
def end_streaming() -> None:
    """Wait until the streamed bytes have arrived. Interpreted copies arrive at once."""


def _emit_load(call: _Call) -> Any:
    return call.builder.load(call.builder.bitcast(call.pointer(0, _WORD(8)), _WORD.as_pointer()), align=1)


@_compiled_as(_emit_load, types.uint64)
def load_word(data: U8, start: int) -> Any:
    """The eight bytes from data[start], as one little-endian uint64."""
    return data[start : start + 8].view("<u8")[0]


def _emit_high_bits(call: _Call) -> Any:
    builder = call.builder
    vector = ir.VectorType(ir.IntType(8), 64)
    loaded = builder.load(builder.bitcast(call.pointer(0, _WORD(64)), vector.as_pointer()), align=1)
    is_negative = builder.icmp_signed("<", loaded, ir.Constant(vector, None))
    return builder.bitcast(is_negative, _WORD)


@_compiled_as(_emit_high_bits, types.uint64)
def high_bits(data: U8, start: int) -> Any:
    """The highest bit of each of the 64 bytes from data[start], as a uint64. The first byte's is its lowest bit."""
    return np.packbits(data[start : start + 64] >> 7, bitorder="little").view("<u8")[0]


@_compiled_as(lambda call: call.builder.cttz(call.values[0], ir.IntType(1)(0)), types.int64)
def trailing_zeros(word: Any) -> int:
    """How many of a uint64's lowest bits are zero."""
    bits = int(word)
    return (bits & -bits).bit_length() - 1 if bits else 64


def _emit_prefetch(call: _Call) -> None:
    builder = call.builder
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    for_reading, keep_close, is_data = _INT32(0), _INT32(3), _INT32(1)
    builder.call(function, [builder.bitcast(call.pointer(0), cgutils.voidptr_t), for_reading, keep_close, is_data])


@_compiled_as(_emit_prefetch)
def prefetch(array: Array, index: Any) -> None:
    """A hint to start loading array[index] into the cache. Any index is safe."""


def _emit_span(call: _Call) -> Any:
    start, stop = call.values
    array = call.context.make_array(_BYTES)(call.context, call.builder)
    data = call.builder.inttoptr(start, cgutils.voidptr_t)
    size = call.builder.sub(stop, start)
    call.context.populate_array(array, data=data, shape=[size], strides=[_WORD(1)], itemsize=_WORD(1), meminfo=None)
    return array._getvalue()


@_compiled_as(_emit_span, _BYTES)
def bytes_between(start: int, stop: int) -> U8:
    """The memory between two addresses, which must lie in one buffer that the caller keeps alive."""
    return np.frombuffer(pa.foreign_buffer(start, stop - start) if stop > start else b"", np.uint8)
