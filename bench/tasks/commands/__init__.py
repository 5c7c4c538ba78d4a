"""Speaker-dependent recognition of isolated voice commands, on the host or on a board."""

from bench.tasks.commands.io_types import Decisions, Session
from bench.tasks.commands.task import CommandsTask

TASK = CommandsTask()

__all__ = ["TASK", "Decisions", "Session"]
