"""Every use of a private API of Numba, llvmlite or NumPy. Review this module on an upgrade."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import config
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

__all__ = [
    "INLINE_ONLY_OPTIONS",
    "NO_ALLOCATION_OPTIONS",
    "NO_C_WRAPPER_OPTIONS",
    "Target",
    "cgutils",
    "get_array_pointer",
    "get_target",
    "has_arm_dotprod",
    "override_cache_directory",
    "set_target_features",
    "trailing_zeros",
]

NO_C_WRAPPER_OPTIONS = {"no_cfunc_wrapper": True}
NO_ALLOCATION_OPTIONS = {"_nrt": False}  # Disables the reference-counting runtime.
INLINE_ONLY_OPTIONS = {"forceinline": True, "no_cpython_wrapper": True, **NO_ALLOCATION_OPTIONS}


class Target(NamedTuple):
    """An LLVM target triple and its CPU features, such as `+avx2`."""

    triple: str
    features: list[str]


def get_target() -> Target:
    """Return the target that Numba compiles for."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    return Target(triple, features.split(","))


def has_arm_dotprod(target: Target) -> bool:
    """Return whether the ARM `target` has the `sdot` instruction."""
    # LLVM's host query omits dotprod, so NumPy's is used unless NUMBA_CPU_FEATURES is set.
    return "+dotprod" in target.features or (
        config.CPU_FEATURES is None and __cpu_features__["ASIMDDP"]
    )


def set_target_features(function: ir.Function, features: Sequence[str]) -> None:
    """Override the CPU `features` of `function`, which must not be force-inlined."""
    # llvmlite's own `add` rejects string attributes.
    set.add(function.attributes, f'"target-features"="{",".join(filter(None, features))}"')


def get_array_pointer(context: Any, builder: ir.IRBuilder, array_type: Any, array: Any) -> Any:
    """Return the LLVM pointer to the data of `array`, a value of the Numba type `array_type`."""
    return context.make_array(array_type)(context, builder, array).data


@contextlib.contextmanager
def override_cache_directory(directory: str) -> Iterator[None]:
    """Cache the functions that are decorated within this context under `directory`."""
    previous_directory, config.CACHE_DIR = config.CACHE_DIR, directory
    try:
        yield
    finally:
        config.CACHE_DIR = previous_directory
