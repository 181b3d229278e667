"""Kernels that convert float32 to and from decimal text."""

import numpy as np

from ..runtime.jit import inline_kernel

MAX_FORMATTED_BYTES = 16  # The length of -0.0000123456789.

_MAX_EXPONENT = 80  # Larger decimal exponents underflow or overflow float32.
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(_MAX_EXPONENT + 1)])
_ZERO, _MINUS, _PLUS, _POINT, _E = b"0-+.e"


@inline_kernel
def _shift_decimal(value: float, exponent: int) -> float:
    """Return `value * 10 ** exponent`. Negative powers of ten are inexact, so divide instead."""
    if exponent >= 0:
        return value * _POWERS_OF_TEN[min(exponent, _MAX_EXPONENT)]
    return value / _POWERS_OF_TEN[min(-exponent, _MAX_EXPONENT)]


@inline_kernel
def _parse_digit(text: np.ndarray, offset: int) -> np.uint64:
    """Return the digit at `offset`, or a value of at least 10 for any other byte."""
    return np.uint64(np.int64(text[np.uint64(offset)]) - _ZERO)


@inline_kernel
def parse_float(text: np.ndarray, offset: int) -> tuple[np.float32, int]:
    """Return the number at `offset` (or NaN) and its end. The uint8 `text` must end in LF."""
    is_negative = text[offset] == _MINUS
    offset += is_negative | (text[offset] == _PLUS)
    start, significand, exponent = offset, 0, 0
    while _parse_digit(text, offset) < 10:
        if significand < 10**17:
            significand = 10 * significand + int(np.int64(_parse_digit(text, offset)))
        else:
            exponent += 1
        offset += 1
    if text[offset] == _POINT:
        offset, start = offset + 1, start + 1
        while _parse_digit(text, offset) < 10:
            if significand < 10**17:
                significand = 10 * significand + int(np.int64(_parse_digit(text, offset)))
                exponent -= 1
            offset += 1
    if offset == start:
        return np.float32(np.nan), offset
    if text[offset] | 0x20 == _E:
        sign = -1 if text[offset + 1] == _MINUS else 1
        start = offset = offset + 1 + (sign < 0 or text[offset + 1] == _PLUS)
        explicit_exponent = 0
        while _parse_digit(text, offset) < 10:
            digit = int(np.int64(_parse_digit(text, offset)))
            explicit_exponent, offset = min(10 * explicit_exponent + digit, 10**9), offset + 1
        if offset == start:
            return np.float32(np.nan), offset
        exponent += sign * explicit_exponent
    magnitude = _shift_decimal(np.float64(significand), exponent)
    return np.float32(magnitude * (1.0 - 2.0 * is_negative)), offset


@inline_kernel
def _write_digits(output: np.ndarray, offset: int, number: int, digit_count: int) -> int:
    """Write the last `digit_count` digits of `number`. Return `number // 10 ** digit_count`."""
    quotient = np.uint64(number)
    for index in range(offset + digit_count - 1, offset - 1, -1):
        output[np.uint64(index)] = np.uint64(_ZERO) + quotient % np.uint64(10)
        quotient //= np.uint64(10)
    return int(np.int64(quotient))


@inline_kernel
def _find_shortest_significand(magnitude: np.float32, exponent: int) -> tuple[int, int]:
    """Return the shortest round-trip significand of 6 to 9 digits, and its digit count.

    `exponent` is the decimal exponent of the first digit of `magnitude`.
    """
    significand, digit_count = 0.0, 9
    for precision in range(9, 5, -1):
        rounded = np.rint(_shift_decimal(np.float64(magnitude), precision - 1 - exponent))
        parsed = _shift_decimal(rounded, exponent + 1 - precision)
        # The margin makes the result independent of whether a parser rounds to float64 first.
        low, high = np.float32(parsed * (1 - 1e-15)), np.float32(parsed * (1 + 1e-15))
        is_sufficient = (low == magnitude) & (high == magnitude) | (precision == 9)
        significand = rounded if is_sufficient else significand
        digit_count = precision if is_sufficient else digit_count
    return int(significand), digit_count


@inline_kernel
def format_float(value: np.float32, bits: int, output: np.ndarray, offset: int) -> int:
    """Write the finite `value` to the uint8 `output` at `offset`, so that it round-trips exactly.

    `bits` is `value` reinterpreted as int32. Return the end offset.
    """
    output[offset] = _MINUS
    offset += bits < 0
    magnitude = abs(value)
    if magnitude == 0:
        output[offset] = _ZERO
        return offset + 1
    exponent = (((bits >> 23 & 0xFF) - 126) * 1233 >> 12) + 1  # 1233 / 4096 is about log10(2).
    exponent -= 1 + (_shift_decimal(np.float64(magnitude), 1 - exponent) < 1)
    while _shift_decimal(np.float64(magnitude), -exponent) < 1:  # Only for subnormal values.
        exponent -= 1
    significand, digit_count = _find_shortest_significand(magnitude, exponent)
    if significand >= _POWERS_OF_TEN[digit_count]:  # Rounding carried into a new digit.
        significand, exponent = significand // 10, exponent + 1
    while significand % 10 == 0:
        significand, digit_count = significand // 10, digit_count - 1

    if -5 <= exponent < 0:
        output[offset], output[offset + 1] = _ZERO, _POINT
        _write_digits(output, offset + 2, significand, digit_count - exponent - 1)
        return offset + digit_count - exponent + 1
    is_positional = 0 <= exponent < 9
    integer_digits = exponent + 1 if is_positional else 1
    if digit_count > integer_digits:
        point_offset, fraction_digits = offset + integer_digits, digit_count - integer_digits
        output[point_offset] = _POINT
        integer_part = _write_digits(output, point_offset + 1, significand, fraction_digits)
        _write_digits(output, offset, integer_part, integer_digits)
        offset += digit_count + 1
    else:
        integer_part = significand * int(_POWERS_OF_TEN[integer_digits - digit_count])
        _write_digits(output, offset, integer_part, integer_digits)
        offset += integer_digits
    if is_positional:
        return offset
    output[offset], output[offset + 1] = _E, _MINUS if exponent < 0 else _PLUS
    _write_digits(output, offset + 2, abs(exponent), 2)
    return offset + 4
