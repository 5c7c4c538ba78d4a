"""Finding a task by what a scenario calls it: built in, in a user's file, or an entry point."""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import Any

import bench.tasks
from bench.interfaces.task import Task
from bench.plugins.loader import load_object
from bench.plugins.pinned_code import PinnedCode
from lab.errors import UserError

ENTRY_POINT_GROUP = "speechrig.tasks"


def list_task_names() -> list[str]:
    """Return the names of the built-in tasks."""
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(bench.tasks.__path__) if module.ispkg]


def find_task(use: str, digest: str | None = None) -> Task[Any, Any]:
    """Return the task that `use` names. A user's code must have `digest`, if that is given."""
    if use in list_task_names():
        task = importlib.import_module(f"bench.tasks.{use.replace('-', '_')}").TASK
    else:
        task = load_object(use, digest, kind="task", group=ENTRY_POINT_GROUP, built_in_names=list_task_names())
    if not isinstance(task, Task):
        raise UserError(f"'{use}' should be an instance of a subclass of bench.Task, got {task!r:.60}")
    if not getattr(task, "metrics", None):
        raise UserError(f"'{use}' declares no 'metrics'")
    return task


@dataclass(frozen=True)
class TaskHandle:
    """Loads the task when it is pickled or unpickled, so that the task's own classes can follow it in the stream."""

    code: PinnedCode

    def load_task(self) -> Task[Any, Any]:
        return find_task(self.code.use, self.code.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        self.load_task()
        return _restore_handle, (self.code,)


def _restore_handle(code: PinnedCode) -> TaskHandle:
    handle = TaskHandle(code)
    handle.load_task()
    return handle
