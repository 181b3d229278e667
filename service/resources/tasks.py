"""Reading, waiting for, canceling and retrying tasks."""

import asyncio

from ..errors import UnknownTask
from ..scheduling.notifier import TaskNotifier
from ..scheduling.scheduler import TaskScheduler
from ..schemas.records import Page, Task, TaskStatus
from ..serving.resolver import VersionResolver
from ..storage.database import Database
from ..storage.repositories import task_states, tasks


class TaskService:
    """This node serves the version of any finished task that these methods return."""

    def __init__(
        self,
        database: Database,
        resolver: VersionResolver,
        scheduler: TaskScheduler,
        notifier: TaskNotifier,
    ) -> None:
        self._database, self._resolver = database, resolver
        self._scheduler, self._notifier = scheduler, notifier

    def get_task(self, task_id: int) -> Task:
        """Raises UnknownTask."""
        with self._database.read() as connection:
            task = tasks.get_tasks(connection, [task_id]).get(task_id)
        if task is None:
            raise UnknownTask(task_id)
        return self._synchronize_task(task)

    def list_tasks(
        self, model: str | None, status: TaskStatus | None, offset: int, limit: int
    ) -> Page[Task]:
        """Return a page of the tasks, newest first."""
        with self._database.read() as connection:
            page = tasks.list_tasks(connection, model, status, offset, limit)
        return Page([self._synchronize_task(task) for task in page.results], page.total)

    def get_queue_depths(self) -> dict[str, int]:
        """Return the number of unfinished tasks, by model name."""
        with self._database.read() as connection:
            return {state.model_name: state.depth for state in tasks.list_queue_states(connection)}

    async def wait_for_task(self, task: Task) -> Task:
        """Return the task when it finishes, when it is blocked, or when the node shuts down."""
        return await asyncio.wrap_future(self._notifier.add_waiter(task))

    def cancel_task(self, task_id: int) -> Task:
        """Raises UnknownTask, or InvalidTaskStatus if the task has already taken effect."""
        with self._database.write_with_reserve() as connection:
            task_states.cancel_task(connection, task_id)
        task = self.get_task(task_id)
        self._notifier.notify_waiters([task])
        self._scheduler.cleaner.wake(sweep_files=task.kind == "import")
        return task

    def retry_task(self, task_id: int) -> Task:
        """Raises UnknownTask, or InvalidTaskStatus if the task succeeded or was canceled."""
        with self._database.write() as connection:
            task_states.retry_task(connection, task_id)
        task = self.get_task(task_id)
        self._scheduler.wake_worker(task.model)
        return task

    def _synchronize_task(self, task: Task) -> Task:
        if task.version:
            self._resolver.ensure_served(task.model, task.version)
        return self._notifier.add_local_state(task)
