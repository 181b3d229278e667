"""Compiles the kernels, or loads them from the cache, before a request needs them."""

lazy import numpy as np

from .settings import Settings
lazy from .formats.warmup import compile_format_kernels
lazy from .model import Model
lazy from .query.warmup import compile_query_kernels
lazy from .training.unlearning.jobs import JobContext
lazy from .training.unlearning.refit import RefitJob
lazy from .training.unlearning.staleness import RowSelection


def warm_up_queries() -> None:
    """Compile the kernels that queries use."""
    compile_query_kernels()


def warm_up_training() -> None:
    """Compile the kernels of training, import and export by training two small models."""
    compile_format_kernels()
    words = [f"w{number}" for number in range(12)]
    for settings in (
        Settings(min_count=1, epochs=2, vector_size=8, tree_slack=0, subwords=True, bucket=64),
        Settings(min_count=1, epochs=2, vector_size=8, architecture="glove", phrases=True),
    ):
        model = Model(settings, threads=1)
        model.update([" ".join(words)] * 6)
        model.update([["w0", "new", "w1"]])
        model.update([["w11"] * 30])
        model.rehearse()
        _run_refit(model._pipeline.job_context)
        model.close()


def _run_refit(context: JobContext) -> None:
    """Run a refit directly, since a withdrawal from so small a model would cause a retrain."""
    rows = np.arange(2)
    selection = RowSelection(rows, rows[: len(context.tables.tree.mass)], rows[:0])
    RefitJob(context, 0, selection).train_interval(0, 1)
