"""Commands that list, keep and roll back versions."""

from argparse import Namespace

from ..arguments import NO_WAIT, PAGINATION, Argument, CommandList, Flag
from ..context import CommandContext
from ..terminal import format_count
lazy from ...client import VersionResponse

commands = CommandList()

_VERSION_NUMBER = Argument("number", type=int, metavar="VERSION")


@commands.register(
    "versions",
    Argument("number", type=int, nargs="?", metavar="VERSION", help="show this version's report"),
    PAGINATION,
)
def list_versions(context: CommandContext, args: Namespace) -> None:
    """List a model's versions, or show the changes in one version."""
    if args.number is not None:
        version = context.model.version(args.number)
        context.print_result(version, *describe_version(version))
        return
    page = context.model.versions(args.offset, args.limit)
    fields = "kind", "created", "documents", "tokens", "new_words", "seconds"
    header = ["version", *(field.replace("_", " ") for field in fields), "keep"]
    rows = (
        [str(item.version), *(getattr(item, field) for field in fields), item.keep or None]
        for item in page.results
    )
    context.print_rows(page, header, rows)


def describe_version(version: VersionResponse) -> list[str]:
    """Return the report of `version` as lines: a summary, then each non-empty detail."""
    tree, trained, removed_count = version.tree, version.trained, version.documents_removed
    summary = (
        f"Version {version.version} ({version.kind}): "
        f"{format_count(version.documents, 'document')}, {format_count(version.tokens, 'token')} "
        f"and {format_count(version.new_words, 'new word')} in {version.seconds:.2f} s"
    )
    trained_counts = format_count(trained.words, "word"), format_count(trained.nodes, "node")
    details = {
        "trained": " and ".join(trained_counts),
        "tree": f"{tree.kept:,} nodes kept, {tree.added:,} added, {tree.changed:,} changed, "
        f"{tree.removed:,} removed; {'rebuilt' if tree.rebuilt else 'grafted'}",
        "codes": f"{format_count(tree.words_moved, 'word')} moved; "
        f"mean length at most {tree.cost_ratio:.4f} times Huffman's",
        "removed": removed_count and format_count(removed_count, "document"),
        "new words": ", ".join(version.added_words[:10]),
        "drifted": ", ".join(drift.word for drift in version.drifted_words[:10]),
        "note": version.note,
    }
    if not tree.nodes:
        del details["tree"], details["codes"]
    return [summary, *(f"  {name + ':':<12}{text}" for name, text in details.items() if text)]


@commands.register("keep", _VERSION_NUMBER, Flag("--release", help="remove the exemption"))
def keep_version(context: CommandContext, args: Namespace) -> None:
    """Exempt a version from the retention policy."""
    version = context.model.keep(args.number, not args.release)
    status = "is kept" if version.keep else "is subject to retention"
    context.print_result(version, f"Version {version.version} {status}.")


@commands.register("rollback", _VERSION_NUMBER, NO_WAIT)
def roll_back_model(context: CommandContext, args: Namespace) -> None:
    """Restore a version, and withdraw the documents added after it."""
    context.wait_for_task(context.model.rollback(args.number, wait=False), "Rolling back")
