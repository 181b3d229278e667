"""Immutable snapshots of a model and the queries on them."""
