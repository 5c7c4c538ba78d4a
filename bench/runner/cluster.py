"""The executor on a Dask cluster. A job is sent with its files, and runs in a speechrig worker process."""

import contextlib
import io
import pickle
import secrets
import shutil
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from bench.runner.input_digest import InputIndex
from bench.runner.jobs import Executor, Job, Prepared
from bench.runner.pool import LocalPool
from bench.runner.provenance import collect_provenance
from bench.scenario.code_entries import parse_file_reference
from lab.errors import UserError
from lab.notebook.layout import write_atomically
from lab.notebook.records import Result

CONNECT_TIMEOUT_S = 30  # for the scheduler, and then for a first worker
MAX_UPLOAD_BYTES = 8e9  # the scheduler holds every file of a run

_pools: dict[tuple[str, int], LocalPool] = {}
"""On a Dask worker: one for each run and thread."""
_ended_sessions: set[str] = set()
"""Dask cannot stop a task that has begun, so one may start after its run has been cleaned up."""
_cleanup_lock = threading.Lock()


class Cluster:
    """Jobs that need a device go to `local`, on the host that has it."""

    def __init__(self, address: str, local: Executor) -> None:
        try:
            import distributed
        except ImportError:
            raise UserError("--cluster job_files the 'cluster' extra (pip install distributed)") from None
        self._local = local
        self._session = f"speechrig-{secrets.token_hex(8)}"
        self._stack = contextlib.ExitStack()
        try:
            client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
            self._client: Any = self._stack.enter_context(client)
            self._client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_S)
            versions = self._client.run(_get_environment)
        except (OSError, ValueError, ImportError, RuntimeError) as error:
            self._stack.close()
            raise UserError(f"the cluster at {address} has no worker that can run speechrig: {error}") from None
        if other := [worker for worker, version in versions.items() if version != _get_environment()]:
            self._stack.close()
            raise UserError(f"the worker {other[0]} has other code or libraries than this machine")

    def run(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Prepared | Result]]:
        import dask.config
        import distributed

        jobs = list(jobs)
        inputs = InputIndex()
        client = self._client
        remote = [job for job in jobs if not (job.board or job.hardware)]
        job_files = [_list_job_files(job, inputs) for job in remote]
        files = sorted(set[Path]().union(*job_files))
        if (size := sum(file.stat().st_size for file in files)) > MAX_UPLOAD_BYTES:
            raise UserError(
                f"the run reads {size / 1e9:.0f} GB, and a cluster is sent at most {MAX_UPLOAD_BYTES / 1e9:.0f}"
            )
        # As tasks, since scattered data would be lost with the worker that held it.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2 * MAX_UPLOAD_BYTES}):
            prefix = f"{self._session}-{secrets.token_hex(4)}"  # a retest sends other files
            uploads = {f: client.submit(bytes, f.read_bytes(), key=f"{prefix}-{n}") for n, f in enumerate(files)}
        version = _get_environment()
        futures = {}
        for job, paths in zip(remote, job_files, strict=True):
            contents = [file.parts for file in paths], *(uploads[file] for file in paths)
            futures[
                client.submit(_execute_remotely, self._session, version, _serialise_job(job), *contents, pure=False)
            ] = job
        yield from self._local.run(job for job in jobs if job.board or job.hardware)
        for future in distributed.as_completed(list(futures), loop=client.loop):  # type: ignore[no-untyped-call]
            job = futures.pop(future)
            if future.cancelled():
                raise OSError("the cluster's scheduler was lost; --resume does the rest")
            try:
                messages = future.result()
            except Exception as error:
                messages = [Result(c.name, "crashed", f"on the cluster: {error!r}"[:500]) for c in job.algorithms]
            yield from ((job, message) for message in messages)

    def close(self) -> None:
        self._local.close()
        with self._stack, contextlib.suppress(Exception):
            self._client.run(_clean_up_session, self._session)


def _get_environment() -> tuple[str, dict[str, str]]:
    environment = collect_provenance([])
    optional = ("python", "pesq", "sounddevice", "distributed", "speechrig")
    return environment["code"], {
        name: version for name, version in environment["libraries"].items() if name not in optional
    }


def _list_job_files(job: Job, inputs: InputIndex) -> list[Path]:
    code_files = {file for code in job.list_code() for file in code.list_files()}
    return sorted(inputs.list_files(job.scenario, [job.trial]) | code_files)


def _serialise_job(job: Job) -> bytes:
    """Pickle `job` with its paths marked, so that the worker can redirect them to its copies of the files."""

    class JobPickler(pickle.Pickler):
        def persistent_id(self, item: Any) -> Any:
            if isinstance(item, PurePath):
                return item.parts, None
            if isinstance(item, str) and item in uses and (reference := parse_file_reference(item)):
                return reference.path.parts, reference.name
            return None

    uses = {code.use for code in job.list_code()}
    JobPickler(serialised := io.BytesIO()).dump(job)
    return serialised.getvalue()


def _get_session_directory(session: str, worker: Any) -> Path:
    return Path(worker.local_directory).absolute() / session


def _execute_remotely(
    session: str, version: object, serialised: bytes, names: list[tuple[str, ...]], *contents: bytes
) -> list[Any]:
    import distributed

    root = _get_session_directory(session, distributed.get_worker())

    def get_mirror_path(parts: tuple[str, ...]) -> Path:
        return root.joinpath(
            "files", *(part.strip(":/\\").replace("..", "up") or "root" for part in parts[:-1]), parts[-1]
        )

    class JobUnpickler(pickle.Unpickler):
        def persistent_load(self, saved: Any) -> Any:
            path = get_mirror_path(saved[0] or ("here",))
            return path if saved[1] is None else f"{path}:{saved[1]}"

    if (session, threading.get_ident()) not in _pools and version != _get_environment():  # it may have joined late
        raise UserError("this worker has other code or libraries")
    with _cleanup_lock:
        if session in _ended_sessions:
            return []
        for parts, content in zip(names, contents, strict=True):
            if not (file := get_mirror_path(parts)).exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(file, content)
        # Unpickling loads a user's task, so it needs the files.
        job = replace(JobUnpickler(io.BytesIO(serialised)).load(), scratch=root / "scratch")
        pool = _pools.setdefault((session, threading.get_ident()), LocalPool(1))
    return [message for _, message in pool.run([job])]


def _clean_up_session(session: str, dask_worker: Any) -> None:
    with _cleanup_lock:
        _ended_sessions.add(session)
    for key in [key for key in _pools if key[0] == session]:
        _pools.pop(key).close()
    shutil.rmtree(_get_session_directory(session, dask_worker), ignore_errors=True)
