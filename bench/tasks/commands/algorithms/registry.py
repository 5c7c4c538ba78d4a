"""The built-in algorithms, and the scenarios that each can run on."""

from bench.interfaces.algorithm import BuiltInAlgorithm, LazyFunction
from bench.rig.channel_routing import find_consoles
from bench.scenario.schema import Limit
from bench.tasks.commands.schema import (
    BoardSettings,
    CommandsScenario,
    ConsoleSettings,
    DtwSettings,
    LpcSettings,
    ScriptSettings,
)
from lab.errors import format_suggestion


class RemoteAlgorithm(BuiltInAlgorithm):
    """Drives a voice remote over its link."""

    def get_device_name(self, settings: BoardSettings | ScriptSettings) -> str:
        return settings.device

    def check_compatibility(self, scenario: CommandsScenario, settings: BoardSettings | ScriptSettings) -> str | None:
        if settings.device not in scenario.devices:
            suggestion = format_suggestion(settings.device, scenario.devices)
            return f"the scenario has no device '{settings.device}'; {suggestion}"
        if (kind := scenario.devices[settings.device].kind) != "voice-remote":
            return f"requires a device of kind 'voice-remote', but '{settings.device}' has kind '{kind}'"
        return super().check_compatibility(scenario, settings)


class ScriptAlgorithm(RemoteAlgorithm):
    def list_implied_limits(self, name: str) -> list[Limit]:
        return [Limit(algorithm=name, metric="expectations_met", min=1)]


class ConsoleAlgorithm(BuiltInAlgorithm):
    def get_observer_name(self, settings: ConsoleSettings) -> str:
        return settings.device

    def check_compatibility(self, scenario: CommandsScenario, settings: ConsoleSettings) -> str | None:
        if settings.device not in find_consoles(scenario):
            return f"the scenario has no console '{settings.device}'"
        return None


def _check_take_count(scenario: CommandsScenario, settings: BoardSettings) -> str | None:
    return None if scenario.enrol.takes == 2 else f"the remote requires 'enrol.takes: 2', got {scenario.enrol.takes}"


def _check_script_steps(scenario: CommandsScenario, settings: ScriptSettings) -> str | None:
    if (take := max(step.take for step in settings.steps)) > scenario.enrol.takes:
        return f"a step uses take {take}, which requires 'enrol.takes' of at least {take}, got {scenario.enrol.takes}"
    return None if any(step.expect for step in settings.steps) else "at least one step requires an 'expect'"


def _build_reference(function: str) -> LazyFunction:
    return LazyFunction(f"{__package__}.{function}")


ALGORITHMS = (
    BuiltInAlgorithm("lpc-vq", _build_reference("lpc_vq:run_lpc_vq"), LpcSettings),
    BuiltInAlgorithm("lpc-vq-fixed", _build_reference("lpc_vq:run_lpc_vq_fixed"), LpcSettings),
    BuiltInAlgorithm(
        "noise-matched-dtw", _build_reference("noise_matched_dtw.algorithm:run_noise_matched_dtw"), DtwSettings
    ),
    RemoteAlgorithm(
        "device", _build_reference("board:run_device"), BoardSettings, cacheable=False, constraint=_check_take_count
    ),
    ScriptAlgorithm(
        "script", _build_reference("board:run_script"), ScriptSettings, cacheable=False, constraint=_check_script_steps
    ),
    ConsoleAlgorithm("console", _build_reference("console:collect_console_output"), ConsoleSettings, cacheable=False),
)
