"""Compilation, SIMD, random numbers, threads and file I/O primitives."""
