"""Versioned arrays and the exact nearest-neighbor index over them."""
