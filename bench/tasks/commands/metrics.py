"""The metrics of the commands task, and those that a console's patterns add."""

import re

from bench.rig import channel_routing
from bench.scenario.device_schema import ConsoleMetric
from bench.scenario.errors import ScenarioError
from bench.scenario.schema import AudioScenario
from lab.notebook.records import Metric

RATE_TOLERANCE = 0.25
LATENCY = Metric("latency", "ms", "lower", 5, relative_change=0.1)
EMULATED_LATENCY = Metric("latency", "ms", "lower", 50, relative_change=0.5, host_dependent=True)
"""A virtual or emulated board runs on the host, so its latency varies with the host's load."""
METRICS = (
    Metric("accuracy", "", "higher", 0.01, minimum=0, maximum=1, item_tolerance=RATE_TOLERANCE),
    Metric("top1_accuracy", "", "higher", 0.01, minimum=0, maximum=1, item_tolerance=RATE_TOLERANCE),
    Metric("false_reject", "", "lower", 0.01, minimum=0, maximum=1, item_tolerance=RATE_TOLERANCE),
    Metric("false_accept", "", "lower", 0.01, minimum=0, maximum=1, item_tolerance=RATE_TOLERANCE),
    Metric("eer", "", "lower", 0.01, "eer", minimum=0, maximum=1),
    Metric("model_agreement", "", "higher", 0, minimum=0, maximum=1),
    LATENCY,
    Metric("link_errors", "a trial", "lower", 1, minimum=0, counts_events=True),
    Metric("expectations_met", "", "higher", 0, minimum=0, maximum=1),
    Metric("reboots", "", "lower", 0, "sum", minimum=0, counts_events=True),
    Metric("false_triggers", "an hour", "lower", 0.1, minimum=0, counts_events=True),
    # It follows from the same count as `false_triggers`, which verdicts use.
    Metric("false_triggers_bound", "an hour", "neither", 0.1, minimum=0),
)
CONSOLE_RELATIVE_CHANGE = 0.1
TIME_NAME = re.compile(r"(?i)(?:^|_)(ms|us|s)$")
COST_NAME = re.compile(r"(?i)time|cycles|ticks|latency|duration")
CONFIDENCE_NAME = re.compile(r"(?i)score|prob|conf")
TIME_RESOLUTIONS = {"us": 10, "ms": 2, "s": 0.002}
"""A time that is printed in whole milliseconds varies by 1 ms from rounding alone."""


def build_scenario_metrics(scenario: AudioScenario) -> list[Metric]:
    """Return the metrics that the scenario's devices add or redefine. Raises ScenarioError."""
    declarations: dict[str, ConsoleMetric] = {}
    for device_name, console in channel_routing.find_consoles(scenario).items():
        for name in console.metric_names:
            if any(metric.name == name for metric in METRICS):
                problem = f"the pattern's group '{name}' has the name of a built-in metric; rename the group"
                raise ScenarioError(("devices", device_name), problem)
            declarations[name] = console.metrics.get(name) or declarations.get(name) or ConsoleMetric()
    metrics = [_build_console_metric(name, declaration) for name, declaration in declarations.items()]
    remotes = (device for device in scenario.devices.values() if device.kind == "voice-remote")
    if any(remote.port in ("virtual", "qemu") for remote in remotes):
        metrics.append(EMULATED_LATENCY)
    return metrics


def _build_console_metric(name: str, declaration: ConsoleMetric) -> Metric:
    """Return the metric, inferring from `name` what `declaration` omits. An unknown quantity must stay unchanged."""
    time_suffix = TIME_NAME.search(name)
    units = time_suffix[1].lower() if time_suffix else ""
    better = declaration.better
    if better is None and (time_suffix or COST_NAME.search(name)):
        better = "lower"
    elif better is None:
        better = "higher" if CONFIDENCE_NAME.search(name) else "unchanged"
    if declaration.smallest_change is not None:
        return Metric(name, units, better, declaration.smallest_change)
    return Metric(name, units, better, TIME_RESOLUTIONS.get(units, 0), relative_change=CONSOLE_RELATIVE_CHANGE)
