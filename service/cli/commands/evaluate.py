"""The command that scores vectors on analogy and word similarity files."""

from argparse import Namespace
from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

lazy from wordgraft.core.evaluation import AnalogyScore, PairScore, evaluate
lazy from wordgraft.core.formats import read_safetensors, read_vectors
lazy from wordgraft.core.vectors import Vectors

from ..arguments import VERSION, Argument, CommandList, Flag, IntOption
from ..context import CommandContext
from ..terminal import show_progress
lazy from ...client import RemoteModel

commands = CommandList()


@commands.register(
    "evaluate",
    Argument("files", nargs="+", type=Path, metavar="FILE", help="analogies, or rated word pairs"),
    Argument("--vectors", type=Path, metavar="FILE", help="score this vector file, not a model"),
    IntOption("--restrict-vocab", "use only the N most frequent words", default=300_000),
    Flag("--sections", help="also print the score of each analogy section"),
    VERSION,
)
def evaluate_vectors(context: CommandContext, args: Namespace) -> None:
    """Score a model on analogies and word pairs.

    Each line of FILE has four words (a is to b as c is to d), or two words and their rating.
    Lines with an out-of-vocabulary word are skipped; coverage is the fraction that is scored.
    """
    for path in args.files:
        path.stat()  # raise FileNotFoundError before the download
    if args.vectors:
        with args.vectors.open("rb") as file:
            version, vectors = None, Vectors.from_imported(read_vectors(file))
    else:
        version, vectors = _download_vectors(context.model, args.version)
    results, rows = [], []
    for path in args.files:
        score = evaluate(vectors, path, args.restrict_vocab)
        results.append({"file": str(path), **vars(score)})
        rows.append(_format_row(path.name, score))
        if args.sections and isinstance(score, AnalogyScore):
            rows += [_format_row(f"  {name}", item) for name, item in score.sections.items()]
    header = ["file", "measure", "score", "covered", "of", "coverage"]
    context.print_rows({"version": version, "results": results}, header, rows)


def _format_row(name: str, score: AnalogyScore | PairScore) -> list[Any]:
    metric = "accuracy" if isinstance(score, AnalogyScore) else "spearman"
    value = getattr(score, metric)
    return [name, metric, value, score.covered, score.total, f"{score.coverage:.1%}"]


def _download_vectors(model: RemoteModel, version: int | None) -> tuple[int, Vectors]:
    """Return the number and the vectors of `version`, or of the latest version if it is None."""
    info = model.info()
    version = info.version if version is None else version
    with TemporaryDirectory() as directory, show_progress("Downloading", None, True) as on_read:
        # safetensors is the only export format that can represent every word.
        path = Path(directory, "vectors.safetensors")
        model.at(version or None).export(path, "safetensors", progress=on_read)
        imported = read_safetensors(path)
    # The export omits the `phrases` setting, which makes "new york" resolve to "new_york".
    return version, Vectors.from_imported(imported, phrases=info.settings.phrases)
