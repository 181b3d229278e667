"""A model's state as named arrays and metadata, and the deltas that store and publish it."""
