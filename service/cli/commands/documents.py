"""Commands that list and delete documents."""

from argparse import ArgumentTypeError, Namespace
from typing import Any

from wordgraft.core.errors import InvalidInput

from ..arguments import NO_WAIT, PAGINATION, YES, Argument, CommandList, Flag, OptionGroup
from ..context import CommandContext
from ..terminal import format_count

commands = CommandList()

_EXCERPT_LENGTH = 60


def format_excerpt(document: Any) -> str:
    """Return the text or tokens of `document`, truncated to _EXCERPT_LENGTH characters."""
    text = document.text or " ".join(document.tokens or ())
    return text if len(text) <= _EXCERPT_LENGTH else f"{text[:_EXCERPT_LENGTH]}..."


def _parse_nonempty(text: str) -> str:
    if not text:
        raise ArgumentTypeError("must not be empty")
    return text


_FILTERS = OptionGroup(
    "filters (a document must match all of them)",
    Argument("--id", action="append", type=_parse_nonempty, help="repeat to match any of several"),
    Argument("--label", action="append", type=_parse_nonempty, help="repeatable, like --id"),
    Argument("--task", type=int, help="the id of the task that posted the document"),
    Argument("--before", type=_parse_nonempty, metavar="DATE", help="such as 2024-05-17[T09:30Z]"),
)


@commands.register("documents", _FILTERS, PAGINATION)
def list_documents(context: CommandContext, args: Namespace) -> None:
    """List the stored documents, oldest first."""
    page = context.model.documents(**_FILTERS.get_values(args), **PAGINATION.get_values(args))
    rows = (
        [item.id, str(item.task), item.date, ", ".join(item.labels), format_excerpt(item)]
        for item in page.results
    )
    context.print_rows(page, ["id", "task", "date", "labels", "text"], rows)


@commands.register(
    "delete",
    Flag("--purge", help="permanently erase the text, its training effect and older versions"),
    _FILTERS,
    YES,
    NO_WAIT,
)
def delete_documents(context: CommandContext, args: Namespace) -> None:
    """Delete documents from a model.

    A rollback restores them, unless they were purged.
    """
    filters = _FILTERS.get_values(args)
    if not filters:
        raise InvalidInput("At least one of --id, --label, --task and --before is required.")
    if args.purge:
        matches = format_count(context.model.documents(**filters, limit=1).total, "document")
        context.confirm_action(f"erase {matches} and the model's older versions")
    task = context.model.delete_documents(**filters, purge=args.purge, wait=False)
    context.wait_for_task(task, "Deleting")
