"""The scan's dot product on ARM, compiled for aarch64 on any host."""

import llvmlite.binding as llvm
import pytest
from llvmlite import ir

from wordgraft.core.index import tiles
from wordgraft.core.runtime import numba_compat


def compile_dot_product(triple, cpu, features):
    """Return the assembly of the dot product selected for `triple`, `cpu` and `features`."""
    accumulator_type, operand_type = (
        ir.VectorType(ir.IntType(32), 4),
        ir.VectorType(ir.IntType(8), 16),
    )
    function = ir.Function(
        ir.Module(),
        ir.FunctionType(accumulator_type, [accumulator_type, *[operand_type] * 4]),
        "dot",
    )
    _, emit_dot = tiles._select_dot_emitter(
        numba_compat.Target(triple, features.split(",")), function
    )
    builder, (accumulator, *operands) = ir.IRBuilder(function.append_basic_block()), function.args
    builder.ret(emit_dot(builder, accumulator, [operands[:2], operands[2:]]))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target_machine = llvm.Target.from_triple(triple).create_target_machine(cpu, features)
    return target_machine.emit_assembly(llvm.parse_assembly(str(function.module)))


@pytest.mark.parametrize(
    "target",
    [
        ("aarch64-unknown-linux-gnu", "generic", "+crc,+fp-armv8,+lse,+neon"),
        ("aarch64-unknown-linux-gnu", "neoverse-n1", "+crc,+fp-armv8,+lse,+neon"),
        ("arm64-apple-darwin", "apple-m1", ""),
    ],
)
@pytest.mark.parametrize("host_has_dotprod", [True, False])
def test_sdot_is_emitted_only_if_host_supports_dotprod(target, host_has_dotprod, monkeypatch):
    monkeypatch.setattr(numba_compat.config, "CPU_FEATURES", None)
    monkeypatch.setitem(numba_compat.__cpu_features__, "ASIMDDP", host_has_dotprod)
    assert ("sdot" in compile_dot_product(*target)) == host_has_dotprod


@pytest.mark.parametrize(("features", "expected"), [("", False), ("+neon,+dotprod", True)])
def test_configured_cpu_features_override_host_features(features, expected, monkeypatch):
    monkeypatch.setattr(numba_compat.config, "CPU_FEATURES", features)
    monkeypatch.setitem(numba_compat.__cpu_features__, "ASIMDDP", not expected)
    assert (
        "sdot" in compile_dot_product("aarch64-unknown-linux-gnu", "generic", features)
    ) == expected
