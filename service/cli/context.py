"""The state that a command handler uses: the client, the selected model and the output mode."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from wordgraft.core.errors import InvalidInput

from . import terminal
from .terminal import format_count, print_warning
lazy from ..client import Client, NotFound, RemoteModel, Task, TaskFailed


class CommandContext(ExitStack):
    """A context manager that creates the client on first use and closes it on exit."""

    def __init__(self, args: Namespace) -> None:
        super().__init__()
        self._options = vars(args)
        self.is_json_output = "json" in args

    @cached_property
    def client(self) -> Client:
        return self.enter_context(Client(self._options.get("url"), self._options.get("key")))

    @cached_property
    def model(self) -> RemoteModel:
        name = self._options.get("model", os.environ.get("WORDGRAFT_MODEL") or "default")
        return self.client.model(name).at(self._options.get("version"))

    def print_result(self, result: Any, *lines: str) -> None:
        """Print `result` as JSON with --json, and `lines` otherwise."""
        if self.is_json_output:
            terminal.print_json(result)
        else:
            terminal.print_lines(*lines)

    def print_rows(self, result: Any, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Print `result` as JSON with --json, and a table of `header` and `rows` otherwise."""
        if self.is_json_output:
            terminal.print_json(result)
            return
        rows = list(rows)
        terminal.print_table(header, rows)
        if 0 < len(rows) < getattr(result, "total", 0):
            print_warning(f"{len(rows):,} of {result.total:,} shown; see --limit and --offset.")

    def wait_for_task(self, task: Task, title: str) -> None:
        """Wait for `task` with a progress bar named `title`, then print its result.

        Returns immediately with --no-wait. Raises TaskFailed if the task fails or is canceled.
        """
        queued_message = f"Task {task.id} is queued. Wait for it with `wordgraft wait {task.id}`."
        if self._options.get("no_wait"):
            self.print_result(task, queued_message)
            return
        try:
            with terminal.show_progress(title, 1) as set_progress:
                task = self.client.wait(task, set_progress)
        except BaseException as error:
            if isinstance(error, TaskFailed) and error.task.status == "failed":
                print_warning(
                    f"`wordgraft retry {task.id}` runs the task again, and "
                    f"`wordgraft cancel {task.id}` discards it."
                )
            elif not isinstance(error, TaskFailed | NotFound):
                print_warning(queued_message)
            raise
        self.print_result(task, *([] if self.is_json_output else self._describe_task(task)))

    def _describe_task(self, task: Task) -> Iterator[str]:
        if task.note:
            yield task.note
        if task.unchanged:
            yield f"Skipped {format_count(task.unchanged, 'unchanged document')}."
        if task.replaced:
            yield f"Replaced {format_count(task.replaced, 'document')} that had the same ids."
        if task.kind in ("delete", "purge", "rollback"):
            withdrawn = format_count(task.documents, "document")
            yield f"Withdrew {withdrawn} and restored {task.restored:,}."
        info = self.client.model(task.model).info()
        yield (
            f"Task {task.id} succeeded. {info.name!r} is at version {info.version}, with "
            f"{format_count(info.words, 'word')} from {format_count(info.documents, 'document')}."
        )

    def confirm_action(self, action: str) -> None:
        """Raise InvalidInput unless --yes was passed or the user confirms `action` at a prompt."""
        if self._options["yes"]:
            return
        if not sys.stdin.isatty():
            raise InvalidInput(f"This would {action}. Pass --yes to confirm.")
        print_warning(f"This will {action}. Continue? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InvalidInput("Aborted. Nothing was changed.")
