"""Executing one job inside a worker: preparing its case, and running each algorithm on it."""

import contextlib
import logging
import random
import statistics
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.corpus.digests import compute_file_digest
from bench.interfaces.algorithm import Algorithm, BuiltInAlgorithm, LinkedInput, Measured, ObservedAlgorithm
from bench.interfaces.hardware_session import HardwareSession
from bench.interfaces.results import SourceRecording
from bench.interfaces.task import Case, Frontend, WorkerContext
from bench.plugins.loaded_files import get_loaded_files, record_loaded_files
from bench.plugins.source_files import describe_name_clash
from bench.runner.algorithm_registry import find_algorithm
from bench.runner.frontend import open_frontend
from bench.runner.job_scoring import score_output
from bench.runner.jobs import BENCH_STEP_TIMEOUT_S, DeviceLost, Job, Prepared, WorkerPhase
from bench.runner.resolved_algorithm import ResolvedAlgorithm
from bench.scenario.code_entries import parse_file_reference
from bench.scenario.errors import validate_model
from bench.scenario.schema import AudioScenario
from bench.scenario.seeds import Seeds
from devices.backends.flashing import flash_if_changed
from devices.errors import DeviceError, DeviceGone
from devices.kinds.registry import load_kind
from devices.link.connection import Address
from devices.link.host import Identity, Link
from devices.link.transcript import Transcript
from lab.errors import UserError
from lab.notebook import artefacts
from lab.notebook.records import Artefact, Result
from lab.report.voices import AUDIO_KINDS

log = logging.getLogger("speechrig")

MAX_TRACEBACK_CHARACTERS = 20_000
MAX_ERROR_CHARACTERS = 2000


def execute_job(job: Job) -> Iterator[WorkerPhase | Prepared | DeviceLost | Result]:
    """Yield the job's messages, which end with one Result for each algorithm."""
    seeds = Seeds(job.scenario.seed, job.trial.name)
    playback_timeout = job.hardware.timeout if job.hardware else 0
    yield WorkerPhase("preparing the trial", BENCH_STEP_TIMEOUT_S + job.timeout + playback_timeout)
    try:
        hardware = _open_hardware(job)
        with hardware.exit_stack:
            context = WorkerContext(seeds, job.scratch, hardware, _open_frontend(job, seeds))
            case = job.task.load_task().prepare_case(job.scenario, job.trial, context)
        source_artefacts = _build_source_artefacts(case.sources)
    except DeviceError as error:
        if isinstance(error, DeviceGone):
            yield DeviceLost(str(error))
        yield from (Result(algorithm.name, "device-error", str(error)) for algorithm in job.algorithms)
        return
    except Exception as error:
        yield from (_build_failure(algorithm, error) for algorithm in job.algorithms)
        return
    for warning in hardware.list_warnings():
        log.warning(f"{job.scenario.name}, {job.trial.name}: {warning}")
    trial_artefacts = [*case.artefacts, *hardware.build_artefacts(case.subjects), *source_artefacts]
    yield Prepared(case.conditions | hardware.conditions, _select_artefacts(job, trial_artefacts))
    for algorithm in job.algorithms:
        yield from _AlgorithmRun(job, algorithm, hardware).execute_case(case, seeds)


class _AlgorithmRun:
    """One algorithm on one case, with what is measured of it on the way."""

    def __init__(self, job: Job, resolved: ResolvedAlgorithm, hardware: HardwareSession) -> None:
        self._job = job
        self._resolved = resolved
        self._hardware = hardware
        self._call_seconds: list[float] = []
        self._measurements: list[tuple[str, Any]] = []
        self._transcript = Transcript()
        self._device_name = resolved.device
        self._device: str | None = None
        self._firmware: str | None = None

    def execute_case(self, case: Case, seeds: Seeds) -> Iterator[WorkerPhase | DeviceLost | Result]:
        job = self._job
        try:
            yield WorkerPhase("loading the algorithm", BENCH_STEP_TIMEOUT_S + job.timeout)
            algorithm = self._load_algorithm()
            settings = validate_model(algorithm.settings, self._resolved.raw_settings)
            _seed_global_generators(seeds)
            with contextlib.ExitStack() as stack:
                link = self._connect_board(job.board, stack) if job.board else None
                observations = self._get_observations(algorithm, settings)
                yield WorkerPhase("running", job.timeout)
                compute_output = partial(self._compute_output, algorithm, settings, link, observations)
                output = case.run_algorithm(
                    compute_output, algorithm, self._resolved.oracle, seeds.create_rng("algorithm")
                )
            yield WorkerPhase("scoring", BENCH_STEP_TIMEOUT_S + job.timeout)
            result = score_output(job, case, algorithm, output=output, measurements=self._measurements)
            result = replace(result, algorithm=self._resolved.name, artefacts=_select_artefacts(job, result.artefacts))
        except DeviceError as error:
            reason = f"device '{self._device_name}': {error}"
            if isinstance(error, DeviceGone):
                reason = f"device '{self._device_name}' did not come back: {error}"
                yield DeviceLost(reason)
            self._transcript.add_note(reason)
            result = Result(self._resolved.name, "device-error", reason)
        except (Exception, SystemExit) as error:
            result = _build_failure(self._resolved, error)
        yield self._add_provenance(result, case.subjects)

    def _load_algorithm(self) -> Algorithm:
        with _track_files(self._job, self._resolved):
            algorithm = find_algorithm(self._job.task.load_task(), self._job.scenario.task_name, self._resolved.code)
        if isinstance(algorithm, BuiltInAlgorithm):
            algorithm.import_dependencies()
        return algorithm

    def _connect_board(self, address: Address, stack: contextlib.ExitStack) -> Any:
        address = flash_if_changed(address, self._job.scratch)
        self._identify_board(address, address.identity)
        assert isinstance(self._job.scenario, AudioScenario) and self._device_name
        config = self._job.scenario.devices[self._device_name]
        driver = stack.enter_context(load_kind(config.kind).open_driver(config, address, self._transcript))
        if isinstance(driver, Link):
            self._identify_board(address, driver.identity)
        return driver

    def _identify_board(self, address: Address, identity: Identity | None) -> None:
        self._device = f"{identity.kind} {identity.serial}" if identity else address.port
        self._firmware = address.describe_firmware(identity.firmware) if identity else address.describe_firmware()

    def _get_observations(self, algorithm: Algorithm, settings: Any) -> list[Any] | None:
        if not isinstance(algorithm, ObservedAlgorithm):
            return None
        self._device_name = algorithm.get_observer_name(settings)
        observation = self._hardware.observations[self._device_name]
        self._transcript = observation.transcript
        self._device = observation.device
        self._firmware = observation.firmware
        if observation.error:
            raise DeviceError(observation.error)
        return observation.results

    def _compute_output(
        self, algorithm: Algorithm, settings: Any, link: Any, observations: list[Any] | None, task_input: Any
    ) -> Any:
        if link is not None:
            task_input = LinkedInput(task_input, link)
        elif observations is not None:
            task_input = observations
        with _track_files(self._job, self._resolved):
            start_time = time.perf_counter()
            try:
                output = algorithm.compute_output(task_input, settings)
            finally:
                self._call_seconds.append(time.perf_counter() - start_time)
        if not isinstance(output, Measured):
            return output
        self._measurements += output.measurements.items()
        return output.output

    def _add_provenance(self, result: Result, subjects: Sequence[str]) -> Result:
        job = self._job
        if self._device:
            transcript = artefacts.build_transcript(
                "transcript", self._transcript.format_text(with_bytes=job.with_files), subjects
            )
            result = replace(
                result, device=self._device, firmware=self._firmware, artefacts=[*result.artefacts, transcript]
            )
        owners = [item.code.use for item in (job.frontend, self._resolved) if item and not item.is_built_in]
        owners += [code.use for code in job.metrics.user_code.values()]
        seconds = statistics.fmean(self._call_seconds) if self._call_seconds else None
        return replace(result, seconds=seconds, loaded_files=get_loaded_files(*owners))


def _track_files(job: Job, algorithm: ResolvedAlgorithm) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if algorithm.is_built_in else record_loaded_files(algorithm.code.use, job.scratch)


def _open_hardware(job: Job) -> HardwareSession:
    if not job.hardware:
        return HardwareSession({})
    boards = {name: flash_if_changed(address, job.scratch) for name, address in job.hardware.boards.items()}
    return HardwareSession(boards, job.hardware.capture)


def _open_frontend(job: Job, seeds: Seeds) -> Frontend | None:
    if not (resolved := job.frontend):
        return None
    with _track_files(job, resolved):
        frontend = open_frontend(job.task.load_task(), job.scenario, resolved, seeds)

    def run_frontend(audio: Any, rate: int) -> Any:
        with _track_files(job, resolved):
            return frontend(audio, rate)

    return run_frontend


def _seed_global_generators(seeds: Seeds) -> None:
    """Some libraries, pyroomacoustics among them, draw from these."""
    seed = int(seeds.create_rng("global").integers(2**32))
    np.random.seed(seed)
    random.seed(seed)


def _build_source_artefacts(sources: Sequence[SourceRecording]) -> list[Artefact]:
    """Return one artefact for each subject, so that erasing a person removes only theirs."""
    rows_by_subject = defaultdict(list)
    for source in sources:
        digest = compute_file_digest(source.path) if source.path.exists() else None
        row = {"talker": source.talker, "file": source.path.name, "digest": digest, "transcript": source.transcript}
        rows_by_subject[source.subject].append(row)
    return [Artefact("sources", "sources", {"rows": rows}, subjects=(name,)) for name, rows in rows_by_subject.items()]


def _select_artefacts(job: Job, candidates: Sequence[Artefact]) -> list[Artefact]:
    """Return the artefacts that the job's `--keep-audio` allows."""
    if job.with_files:
        return list(candidates)
    return [
        item for item in candidates if item.content is None or (item.always_retained and item.kind not in AUDIO_KINDS)
    ]


def _build_failure(algorithm: ResolvedAlgorithm, error: BaseException) -> Result:
    if isinstance(error, UserError):
        return Result(algorithm.name, "error", str(error))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = (
        f"{type(error).__name__}: {str(error)[:MAX_ERROR_CHARACTERS]} ({Path(frame.filename).name}:{frame.lineno})"
    )
    if reference := parse_file_reference(algorithm.code.use):
        message += describe_name_clash(reference.path, error)
    trace = "".join(traceback.format_exception(error))[-MAX_TRACEBACK_CHARACTERS:]
    return Result(algorithm.name, "error", message, artefacts=[artefacts.build_text("traceback", trace)])
