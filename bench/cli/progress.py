"""Progress on stderr: a bar on a terminal, and a periodic line otherwise."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

LOG_INTERVAL_S = 30


@contextmanager
def show_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that displays progress, given the counts of finished and planned results."""
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), "results", TimeElapsedColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=4, speed_estimate_period=300)
    task = bar.add_task("")
    last_log_time = time.monotonic()

    def update_progress(finished_count: int, planned_count: int) -> None:
        nonlocal last_log_time
        if console.is_terminal:
            bar.update(task, completed=finished_count, total=planned_count)
            bar.start()
        elif time.monotonic() - last_log_time > LOG_INTERVAL_S:
            console.print(f"{finished_count}/{planned_count} results")
            last_log_time = time.monotonic()

    try:
        yield update_progress
    finally:
        if console.is_terminal:
            bar.stop()
