"""Distributed speech separation: several talkers, captured by several microphone nodes."""

from bench.tasks.separation.io_types import Mixture, Separated
from bench.tasks.separation.task import Separation

TASK = Separation()

__all__ = ["TASK", "Mixture", "Separated"]
