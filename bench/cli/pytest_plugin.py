"""Collects scenario files as pytest tests: `test_*.yaml`, files on the command line, or all with --speechrig."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("speechrig")
    group.addoption("--speechrig", action="store_true", help="Collect every scenario file.")
    group.addoption("--speechrig-notebook", metavar="DIR", help="By default SPEECHRIG_NOTEBOOK, or ./notebook.")
    group.addoption("--speechrig-against", metavar="RUN", help="Also fail on a regression from this run or baseline.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in (".yaml", ".yml") or file_path.name.startswith(("_", ".")):
        return None
    if not (
        file_path.name.startswith("test_") or parent.session.isinitpath(file_path) or parent.config.option.speechrig
    ):
        return None
    return ScenarioFile.from_parent(parent, path=file_path) if _is_scenario(file_path) else None


def _is_scenario(path: Path) -> bool:
    """Return whether a YAML file is a scenario. An unparsable file is one if it has a `task` or `extends` key."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        tree = YAML(typ="base").load(path)
    except YAMLError:
        return bool(re.search(rb"""(?m)(?:^|[{,])\W*(task|extends)["']?\s*:""", path.read_bytes()))
    keys = set(tree) if isinstance(tree, dict) else set()
    return bool(keys & {"task", "extends"}) or keys >= {"subjects", "algorithms"}


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield ScenarioTest.from_parent(self, name=self.path.stem)


class ScenarioTest(pytest.Item):
    def runtest(self) -> None:
        import bench
        from devices.errors import DeviceError
        from lab import UserError
        from lab.report import summary_tables
        from lab.report.redaction import redact_results
        from lab.report.text_redaction import redact_text

        option = self.config.option
        try:
            outcome = bench.run(
                self.path, notebook=option.speechrig_notebook, against=option.speechrig_against, own_scenarios_only=True
            )
        except (UserError, DeviceError) as error:
            raise pytest.fail.Exception(redact_text(str(error)), pytrace=False) from None
        if outcome.status == "passed":
            return
        tables, comparison = redact_results(outcome.tables, outcome.comparison)
        rows = (
            "  ".join(row) for table in summary_tables.build_overview_tables(tables, comparison) for row in table.rows
        )
        message = "\n".join(
            [summary_tables.format_headline(tables, comparison), *rows, *summary_tables.list_advice(comparison)]
        )
        if outcome.exit_code:
            pytest.fail(message, pytrace=False)
        pytest.skip(message)

    def reportinfo(self) -> tuple[Any, int | None, str]:
        return self.path, 0, f"scenario {self.name}"
