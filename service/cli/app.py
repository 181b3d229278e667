"""The entry point: parses arguments, runs a command and maps its error to an exit code."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import NoReturn
lazy from importlib.metadata import version

from wordgraft.core.errors import InvalidInput, WordgraftError

from .arguments import Command
from .commands import add, documents, evaluate, files, models, queries, server, tasks, versions
from .context import CommandContext
from .terminal import escape_text, print_json, print_warning

_COMMAND_GROUPS = {
    "service": server.commands,
    "documents": add.commands + documents.commands,
    "queries": queries.commands,
    "models": models.commands,
    "tasks": tasks.commands,
    "versions": versions.commands,
    "files": files.commands + evaluate.commands,
}
COMMANDS = {command.name: command for group in _COMMAND_GROUPS.values() for command in group}


class ExitCode(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    USAGE_ERROR = 2
    NOT_FOUND = 3
    UNAVAILABLE = 4
    ACCESS_DENIED = 5
    INTERRUPTED = 130
    BROKEN_PIPE = 141


_EXIT_CODE_BY_HTTP_STATUS = {
    404: ExitCode.NOT_FOUND,
    **dict.fromkeys([401, 403], ExitCode.ACCESS_DENIED),
    **dict.fromkeys([429, 502, 503, 504, 507], ExitCode.UNAVAILABLE),
}
# The service's error messages refer to the HTTP API. These hints name the command-line equivalent.
_HINT_BY_ERROR_CODE = {
    "unreachable": "Start the service with `wordgraft serve`, or pass --url.",
    "unknown_model": "List the models with `wordgraft models`, and select one with --model.",
    "missing_key": "Set WORDGRAFT_KEY, or pass --key.",
}


class _ArgumentParser(argparse.ArgumentParser):
    def __init__(self, program: str, description: str | None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(program, description=description, formatter_class=formatter)

    def error(self, message: str) -> NoReturn:
        message = f"error: {escape_text(message)}\nSee `{self.prog} --help`.\n"
        self.exit(ExitCode.USAGE_ERROR, message)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv[1:]`) and return its exit code.

    Raises SystemExit for --help and for a usage error.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    argv = sys.argv[1:] if argv is None else argv
    if not argv or argv[0] not in COMMANDS:
        _handle_global_options(argv)
        return ExitCode.SUCCESS
    command = COMMANDS[argv[0]]
    args = _parse_arguments(command, argv[1:])
    try:
        _check_utf8(args)
        with CommandContext(args) as context:
            command.handler(context, args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except BrokenPipeError:
        # Redirect stdout, or the interpreter's final flush would raise the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.BROKEN_PIPE
    except (WordgraftError, OSError) as error:
        return _report_error(error, "json" in args)
    return ExitCode.SUCCESS


def _parse_arguments(command: Command, argv: Sequence[str]) -> argparse.Namespace:
    parser = _ArgumentParser(f"wordgraft {command.name}", command.handler.__doc__)
    parser.allow_abbrev = False
    for argument in command.arguments:
        argument.add_to(parser)
    return parser.parse_intermixed_args(argv)  # accepts `add a.txt -m news b.txt`


def _check_utf8(args: argparse.Namespace) -> None:
    """Raise InvalidInput if a string argument has surrogates, which represent undecodable bytes."""
    for value in vars(args).values():
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and any("\ud800" <= char <= "\udfff" for char in text):
                raise InvalidInput(f"The argument {text!r} is not valid UTF-8.")


def _handle_global_options(argv: Sequence[str]) -> None:
    """Print the help or the version, or exit with a usage error, when `argv` has no command."""
    parser = _ArgumentParser("wordgraft", "word2vec that keeps learning. Try `wordgraft demo`.")
    parser.usage = "wordgraft COMMAND [OPTIONS]"
    parser.add_argument("-V", "--version", action="store_true", help="print the version and exit")
    if argv and not argv[0].startswith("-"):
        parser.add_argument("command", choices=COMMANDS)  # argparse suggests the closest name
    lines = []
    for title, commands in _COMMAND_GROUPS.items():
        lines += [f"{title}:", *(f"  {item.name:<13}{item.summary}" for item in commands), ""]
    parser.epilog = "\n".join([*lines, "`wordgraft COMMAND --help` lists a command's options."])
    args, unknown_arguments = parser.parse_known_args(argv)
    if unknown_arguments:
        parser.error(f"the first argument must be a command, got {unknown_arguments[0]!r}")
    if args.version:
        print(f"wordgraft {version('wordgraft')}")
    else:
        parser.print_help()


def _report_error(error: Exception, as_json: bool) -> ExitCode:
    code, message = getattr(error, "code", "file_error"), str(error)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}."
    if as_json:
        print_json({"error": {"code": code, "message": escape_text(message)}})
    print_warning(f"error: {message} {_HINT_BY_ERROR_CODE.get(code, '')}".rstrip())
    if code == "unreachable":
        return ExitCode.UNAVAILABLE
    return _EXIT_CODE_BY_HTTP_STATUS.get(getattr(error, "status", 0), ExitCode.FAILURE)
