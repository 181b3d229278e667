"""Declarations of commands and arguments, and the arguments that several commands share.

These wrap argparse, and only the selected command's parser is built. The frameworks start slower:
--help takes 40% more CPU time with Typer, which also has no reusable option groups, and 200% more
with Cyclopts.
"""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

from .context import CommandContext

type Handler = Callable[[CommandContext, Namespace], None]


class Argument:
    """Stores the parameters of one `ArgumentParser.add_argument` call."""

    def __init__(self, *names: str, **options: Any) -> None:
        self.names, self.options = names, options
        self.dest: str = options.get("dest") or names[-1].lstrip("-").replace("-", "_")

    def add_to(self, parser: Any) -> None:
        parser.add_argument(*self.names, **self.options)


class Flag(Argument):
    def __init__(self, *names: str, help: str) -> None:
        super().__init__(*names, action="store_true", help=help)


class IntOption(Argument):
    def __init__(self, name: str, help: str, **options: Any) -> None:
        help += " (default: %(default)s)" if "default" in options else ""
        super().__init__(name, type=int, metavar="N", help=help, **options)


class OptionGroup:
    """A section of the help. Options that the user omits are absent from the Namespace."""

    def __init__(self, title: str, *options: Argument) -> None:
        self.title, self.options = title, options

    def add_to(self, parser: ArgumentParser) -> None:
        group = parser.add_argument_group(self.title, argument_default=SUPPRESS)
        for option in self.options:
            option.add_to(group)

    def get_values(self, args: Namespace) -> dict[str, Any]:
        """Return this group's options that are present in `args`, keyed by `dest`."""
        return {item.dest: getattr(args, item.dest) for item in self.options if item.dest in args}


class Command(NamedTuple):
    name: str
    handler: Handler
    arguments: tuple[Argument | OptionGroup, ...]

    @property
    def summary(self) -> str:
        return (self.handler.__doc__ or "").partition("\n")[0]


CLIENT_OPTIONS = OptionGroup(
    "client",
    Argument("--url", help="default: $WORDGRAFT_URL, or http://127.0.0.1:8000"),
    Argument("--key", help="default: $WORDGRAFT_KEY, $WORDGRAFT_ADMIN_KEY or $WORDGRAFT_READ_KEY"),
    Flag("--json", help="print the result as JSON"),
)
MODEL_OPTIONS = OptionGroup(
    "client",
    Argument("-m", "--model", metavar="NAME", help="default: $WORDGRAFT_MODEL, or 'default'"),
    *CLIENT_OPTIONS.options,
)
VERSION = IntOption("--version", "the model version to query (default: the latest)")
NO_WAIT = Flag("--no-wait", help="return as soon as the task is queued")
YES = Flag("-y", "--yes", help="skip the confirmation prompt")
PAGINATION = OptionGroup(
    "pagination",
    IntOption("--limit", "the maximum number of results", default=20),
    IntOption("--offset", "the number of results to skip", default=0),
)


class CommandList(list[Command]):
    def register(
        self, name: str, *arguments: Argument | OptionGroup, target: OptionGroup = MODEL_OPTIONS
    ) -> Callable[[Handler], None]:
        """Return a decorator that adds the command `name`, with the handler's docstring as help.

        `target` is the options that select what the command operates on.
        """
        return lambda handler: self.append(Command(name, handler, (*arguments, target)))
