import json


def print_schema() -> None:
    """Print the JSON Schema of scenario files, for editors."""
    from bench.runner.task_registry import find_task, list_task_names
    from bench.scenario.json_schema import build_json_schema

    print(json.dumps(build_json_schema({name: find_task(name).schema for name in list_task_names()}), indent=1))
