"""Commands that list, wait for, cancel and retry tasks."""

from argparse import Namespace

from ..arguments import CLIENT_OPTIONS, NO_WAIT, PAGINATION, Argument, CommandList
from ..context import CommandContext

commands = CommandList()

_TASK_ID = Argument("task_id", type=int, metavar="TASK")


@commands.register(
    "tasks",
    Argument("-m", "--model", metavar="NAME", help="list only this model's tasks"),
    Argument("--status", choices=["queued", "running", "succeeded", "failed", "canceled"]),
    PAGINATION,
    target=CLIENT_OPTIONS,
)
def list_tasks(context: CommandContext, args: Namespace) -> None:
    """List the tasks, newest first."""
    page = context.client.tasks(args.model, args.status, args.offset, args.limit)
    rows = []
    for task in page.results:
        status = f"running, {task.progress:.0%}" if task.status == "running" else task.status
        note = task.error.message if task.error else task.note
        rows.append([str(task.id), task.model, task.kind, status, task.created, note])
    context.print_rows(page, ["task", "model", "kind", "status", "created", "note"], rows)


@commands.register("wait", _TASK_ID, target=CLIENT_OPTIONS)
def wait_for_task(context: CommandContext, args: Namespace) -> None:
    """Wait until a task finishes."""
    context.wait_for_task(context.client.task(args.task_id), f"Task {args.task_id}")


@commands.register("cancel", _TASK_ID, target=CLIENT_OPTIONS)
def cancel_task(context: CommandContext, args: Namespace) -> None:
    """Cancel a queued, running or failed task, and discard its documents."""
    context.print_result(context.client.cancel(args.task_id), f"Task {args.task_id} is canceled.")


@commands.register("retry", _TASK_ID, NO_WAIT, target=CLIENT_OPTIONS)
def retry_task(context: CommandContext, args: Namespace) -> None:
    """Run a failed task again."""
    context.wait_for_task(context.client.retry(args.task_id, wait=False), f"Task {args.task_id}")
