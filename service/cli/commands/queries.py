"""Commands that query a model."""

from argparse import Namespace
from itertools import zip_longest
from typing import Any

from ..arguments import PAGINATION, VERSION, Argument, CommandList, Flag, IntOption, OptionGroup
from ..context import CommandContext
from ..terminal import print_lines
from .documents import format_excerpt

commands = CommandList()

_RESULT_COUNT = IntOption("-k", "the number of results", default=10)
_TEXT = Argument("text", nargs="+", metavar="TEXT")
_TOKENS = Flag("--tokens", help="treat each argument as one token, without tokenizing it")
_SEARCH_OPTIONS = OptionGroup(
    "search",
    _RESULT_COUNT,
    Argument("--method", choices=["3cosadd", "3cosmul"], help="default: 3cosadd"),
    IntOption("--restrict-vocab", "search only the N most frequent words"),
    Argument("--prefix", metavar="TEXT", help="return only words with this prefix"),
    Argument("--allow", action="append", metavar="WORD", help="return only these; repeatable"),
    Argument("--deny", action="append", metavar="WORD", help="exclude this word; repeatable"),
    Argument("--min-score", type=float, metavar="X", help="exclude words with a lower score"),
)


def _get_text_or_tokens(args: Namespace) -> str | list[str]:
    return args.text if args.tokens else " ".join(args.text)


def _print_scores(context: CommandContext, response: Any, score_header: str = "score") -> None:
    rows = ([result.word, result.score] for result in response.results)
    context.print_rows(response, ["word", score_header], rows)


@commands.register(
    "neighbors",
    Argument("words", nargs="+", metavar="WORD", help="the vectors of several words are summed"),
    Argument("--minus", action="append", default=[], metavar="WORD", help="subtract this word"),
    VERSION,
    _SEARCH_OPTIONS,
)
def find_neighbors(context: CommandContext, args: Namespace) -> None:
    """List the nearest words."""
    options = _SEARCH_OPTIONS.get_values(args)
    _print_scores(context, context.model.most_similar(args.words, args.minus, **options))


@commands.register("analogy", *map(Argument, "abc"), VERSION, _SEARCH_OPTIONS)
def solve_analogy(context: CommandContext, args: Namespace) -> None:
    """Find d such that a is to b as c is to d."""
    options = _SEARCH_OPTIONS.get_values(args)
    _print_scores(context, context.model.analogy(args.a, args.b, args.c, **options))


@commands.register(
    "similarity",
    *map(Argument, "ab"),
    Flag("--texts", help="compare two texts instead of two words"),
    VERSION,
)
def show_similarity(context: CommandContext, args: Namespace) -> None:
    """Print the cosine similarity of two words or texts."""
    get_similarity = context.model.text_similarity if args.texts else context.model.similarity
    response = get_similarity(args.a, args.b)
    context.print_result(response, f"{response.score:.4f}")


@commands.register("predict", _TEXT, _TOKENS, _RESULT_COUNT, VERSION)
def predict_words(context: CommandContext, args: Namespace) -> None:
    """Predict a missing word of a text, or further items of a basket.

    The token _ marks the position to predict. The default position is the end.
    """
    _print_scores(context, context.model.predict(_get_text_or_tokens(args), args.k), "probability")


@commands.register("odd-one-out", Argument("words", nargs="+", metavar="WORD"), VERSION)
def find_outlier(context: CommandContext, args: Namespace) -> None:
    """Print the word that is least similar to the others."""
    response = context.model.odd_one_out(args.words)
    context.print_result(response, response.word)


@commands.register("find", _TEXT, _TOKENS, _RESULT_COUNT)
def find_documents(context: CommandContext, args: Namespace) -> None:
    """List the stored documents nearest to a text."""
    response = context.model.nearest_documents(_get_text_or_tokens(args), args.k)
    rows = ([hit.score, hit.document.id, format_excerpt(hit.document)] for hit in response.results)
    context.print_rows(response, ["score", "id", "text"], rows)


@commands.register("word", Argument("word"), VERSION)
def show_word(context: CommandContext, args: Namespace) -> None:
    """Show a word's count and vector."""
    response = context.model.word(args.word)
    vector = " ".join(f"{value:.6g}" for value in response.vector)
    lines = f"word    {response.word}", f"count   {response.count:,}", f"vector  {vector}"
    context.print_result(response, *lines)


@commands.register("vocabulary", Argument("prefix", nargs="?", default=""), PAGINATION, VERSION)
def list_vocabulary(context: CommandContext, args: Namespace) -> None:
    """List the words, most frequent first."""
    page = context.model.vocabulary(args.prefix, args.offset, args.limit)
    context.print_rows(page, ["word", "count"], ([item.word, item.count] for item in page.results))


@commands.register(
    "drift",
    Argument("word"),
    IntOption("--since", "the earlier version", required=True),
    _RESULT_COUNT,
    VERSION,
)
def show_drift(context: CommandContext, args: Namespace) -> None:
    """Compare a word's neighbors in two versions."""
    response = context.model.drift(args.word, args.since, args.k)
    columns = ([item.word for item in results] for results in (response.before, response.after))
    header = [f"version {response.from_version}", f"version {response.version}"]
    context.print_rows(response, header, zip_longest(*columns))
    if not context.is_json_output:
        print_lines(f"Neighbor overlap: {response.overlap:.0%}.")
