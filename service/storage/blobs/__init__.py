"""Storage of weight files and imported vector files."""
