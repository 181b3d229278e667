"""The `TrainingBackend` interface and its implementations."""
