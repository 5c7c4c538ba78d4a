"""The local executor: worker processes that can be killed one at a time.

The standard pools cannot do this job: one crashed worker breaks them, and a hung one cannot be stopped alone.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from bench.runner.jobs import BENCH_STEP_TIMEOUT_S, DeviceLost, Job, Prepared, WorkerPhase
from lab.notebook.records import Result

_THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR", "PRA")
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in _THREAD_LIMITS} | {"VECLIB_MAXIMUM_THREADS": "1"}
"""One thread a worker whatever their number, which also keeps the rounding, and so the scores, the same."""
REUSED_MEMORY = {"MALLOC_TOP_PAD_": str(64 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
"""Otherwise glibc hands freed arrays back to the system, and faulting them in again takes a tenth of the time."""


def get_available_cpu_count() -> int:
    """Return the number of CPUs available to this process, respecting cgroup quotas."""
    import joblib

    return int(joblib.cpu_count())


class _Worker:
    def __init__(self, messages: "queue.SimpleQueue[tuple[_Worker, Any]]") -> None:
        # -P: a directory called `lab` or `bench` in the working directory must not shadow those packages.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "bench.runner.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=REUSED_MEMORY | dict(os.environ) | ONE_THREAD,
            start_new_session=True,
        )
        self.job: Job | None = None
        self.prepared = False
        self.begin_phase(WorkerPhase("starting", BENCH_STEP_TIMEOUT_S))
        threading.Thread(target=self._receive_messages, args=(messages,), daemon=True).start()

    def _receive_messages(self, messages: "queue.SimpleQueue[tuple[_Worker, Any]]") -> None:
        assert self.process.stdout
        with contextlib.suppress(Exception), self.process.stdout as source:
            while True:
                messages.put((self, pickle.load(source)))
        messages.put((self, None))

    def begin_phase(self, phase: WorkerPhase) -> None:
        self.phase = phase
        self.deadline = time.monotonic() + phase.timeout

    def assign_job(self, job: Job) -> None:
        assert self.process.stdin
        self.job = job
        self.prepared = False
        self.begin_phase(WorkerPhase("starting", BENCH_STEP_TIMEOUT_S))
        with contextlib.suppress(OSError):  # if it has died, its receiver thread is about to report that
            self.process.stdin.write(pickle.dumps(job))
            self.process.stdin.flush()

    def kill_process(self) -> int:
        """Kill the worker and any processes that an algorithm started. Return its exit status."""
        assert self.process.stdin
        with contextlib.suppress(OSError):
            if sys.platform != "win32":
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        return self.process.wait()


def _cancel_stranded_jobs(job: Job | None, waiting: list[Job], reason: str) -> Iterator[tuple[Job, Result]]:
    """Remove the waiting jobs that need the same hardware as `job`, and yield an error for each of their results."""
    stranded = [other for other in waiting if job and other.exclusive_resources == job.exclusive_resources]
    waiting[:] = [other for other in waiting if not job or other.exclusive_resources != job.exclusive_resources]
    for other in stranded:
        yield from ((other, Result(c.name, "device-error", f"not run: {reason}")) for c in other.algorithms)


class LocalPool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._closed = False
        self._workers: list[_Worker] = []
        self._messages: queue.SimpleQueue[tuple[_Worker, Any]] = queue.SimpleQueue()

    def run(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Prepared | Result]]:
        waiting = list(jobs)[::-1]
        while busy := self._dispatch_jobs(waiting):
            earliest = min(busy, key=lambda worker: worker.deadline)
            try:
                # At least once a second, since Windows delivers Ctrl-C only between waits.
                worker, message = self._messages.get(timeout=min(1, max(0, earliest.deadline - time.monotonic())))
            except queue.Empty:
                if time.monotonic() >= earliest.deadline:
                    yield from self._handle_lost_worker(earliest, waiting, timed_out=True)
                continue
            if worker not in self._workers:
                continue
            if message is None:
                yield from self._handle_lost_worker(worker, waiting, timed_out=False)
            elif isinstance(message, WorkerPhase):
                worker.begin_phase(message)
            elif isinstance(message, DeviceLost):
                yield from _cancel_stranded_jobs(worker.job, waiting, message.reason)
            elif job := worker.job:
                worker.prepared = True
                if isinstance(message, Result):
                    worker.job = replace(job, algorithms=job.algorithms[1:]) if job.algorithms[1:] else None
                    self._dispatch_jobs(waiting)  # before the journal's fsync, so that no worker waits for the disk
                yield job, message

    def _dispatch_jobs(self, waiting: list[Job]) -> list[_Worker]:
        """Assign jobs to idle workers, starting more up to the pool's size. Return the busy workers."""
        while waiting and not self._closed:
            locked = {resource for worker in self._workers if worker.job for resource in worker.job.exclusive_resources}
            free = (n for n in reversed(range(len(waiting))) if locked.isdisjoint(waiting[n].exclusive_resources))
            if (index := next(free, None)) is None:
                break
            idle = next((worker for worker in self._workers if worker.job is None), None)
            if idle is None and len(self._workers) == self._size:
                break
            if idle is None:
                self._workers.append(idle := _Worker(self._messages))
            idle.assign_job(waiting.pop(index))
        return [worker for worker in self._workers if worker.job]

    def _handle_lost_worker(self, worker: _Worker, waiting: list[Job], timed_out: bool) -> Iterator[tuple[Job, Result]]:
        """Fail the current algorithm and requeue the others, or fail all if the trial was not yet prepared."""
        self._workers.remove(worker)
        status = worker.kill_process()
        job = worker.job
        phase = worker.phase
        if job is None:
            return
        failed_algorithms = job.algorithms[:1] if worker.prepared else job.algorithms
        if rest := job.algorithms[len(failed_algorithms) :]:
            waiting.append(replace(job, algorithms=rest))
        for algorithm in failed_algorithms:
            if timed_out:
                error = f"still {phase.description} after {phase.timeout:g} s; the scenario's 'timeout' sets the limit"
                yield job, Result(algorithm.name, "timeout", error)
            else:
                cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit code {status}"
                yield job, Result(algorithm.name, "crashed", f"the worker died while {phase.description} ({cause})")

    def close(self) -> None:
        self._closed = True
        while self._workers:
            self._workers.pop().kill_process()
