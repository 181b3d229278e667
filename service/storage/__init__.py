"""Persistence: rows in a database and weights in blobs. No SQL type leaves this package."""
