"""Runs the tasks of each model: queueing, training, commits and maintenance."""
