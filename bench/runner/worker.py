"""A worker process: takes pickled jobs on standard input, and sends messages back on standard output."""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any, BinaryIO


def _receive_jobs(source: BinaryIO, jobs: queue.SimpleQueue[Any]) -> None:
    """Queue the jobs from `source`. Exit when the pipe closes, as it does even if the runner is killed."""
    try:
        while True:
            jobs.put(pickle.load(source))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes are moved to other descriptors, so that an algorithm which prints or reads cannot corrupt them.
    source = os.fdopen(os.dup(0), "rb")
    sink = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    gc.set_threshold(50_000)  # imports make many objects that last, and each collection goes through them again
    from bench.runner.job_execution import execute_job

    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive_jobs, args=(source, jobs), daemon=True).start()
    while True:
        for message in execute_job(jobs.get()):
            try:
                sink.write(pickle.dumps(message))
                sink.flush()
            except BrokenPipeError:
                os._exit(0)
        gc.collect(1)


if __name__ == "__main__":
    main()
