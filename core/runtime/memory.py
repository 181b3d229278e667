"""Raw memory access for kernels: addresses, prefetching, atomics and file reads."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .codegen import I64, emit_call, emit_load, emit_prefetch
from .jit import inline_kernel
from .numba_compat import get_array_pointer

CACHE_LINE_BYTES = 64


@intrinsic
def get_address(_: Any, array: Any) -> Any:
    """Return the address of the first element of `array`, as an int64."""

    def emit_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(get_array_pointer(context, builder, array, arguments[0]), I64)

    return types.int64(array), emit_ir


@intrinsic
def load_uint64(_: Any, address: Any) -> Any:
    """Return the uint64 at `address`, which may be unaligned."""
    return types.uint64(types.int64), lambda _, builder, __, args: emit_load(builder, args[0], I64)


@intrinsic
def atomic_fetch_increment(_: Any, address: Any) -> Any:
    """Atomically increment the int64 at `address` and return its previous value."""

    def emit_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = builder.inttoptr(arguments[0], I64.as_pointer())
        return builder.atomic_rmw("add", counter, I64(1), "monotonic")

    return types.int64(types.int64), emit_ir


@intrinsic
def pread(_: Any, descriptor: Any, address: Any, size: Any, offset: Any) -> Any:
    """Call POSIX `pread`. Unlike `mmap`, it adds no file pages to the resident set."""

    def emit_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_call(builder, "pread", I64, *arguments)

    return types.int64(types.int32, types.int64, types.int64, types.int64), emit_ir


@intrinsic
def prefetch_address(_: Any, address: Any) -> Any:
    """Prefetch the cache line at `address` with write intent. An invalid address is ignored."""

    def emit_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, arguments[0], for_write=True)

    return types.void(types.int64), emit_ir


@inline_kernel
def prefetch_item(array: np.ndarray, index: int) -> None:
    """Prefetch the first cache line of `array[index]`."""
    prefetch_address(get_address(array) + np.int64(index) * array.strides[0])


@inline_kernel
def prefetch_row(address: int, row_bytes: int) -> None:
    """Prefetch `row_bytes` bytes from `address`."""
    end = address + row_bytes
    while address < end:
        prefetch_address(address)
        address += CACHE_LINE_BYTES
