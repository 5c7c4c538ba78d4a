"""Grouping appearances into people."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from lab.notebook.erasure.appearances import DATA_ROLES, Appearance
from lab.notebook.erasure.identity import Evidence, combine_evidence, is_same_person


@dataclass(eq=False)
class Person:
    name: str
    evidence: Evidence
    appearances: list[Appearance]

    def select_appearances(self, scenario: str | None) -> list[Appearance]:
        return [appearance for appearance in self.appearances if appearance.is_in_scenario(scenario)]

    def has_data(self) -> bool:
        """Return False if only a filter or free text holds the name."""
        return any(appearance.role in DATA_ROLES for appearance in self.appearances)

    def list_runs(self, scenario: str | None) -> list[str]:
        return sorted({appearance.scope.run for appearance in self.select_appearances(scenario)})

    def list_corpora(self) -> list[tuple[str, str]]:
        """Return the host and the directory of each corpus that holds the person."""
        with_data = [appearance for appearance in self.appearances if appearance.role in DATA_ROLES]
        return sorted(
            {
                (appearance.scope.host, location.label)
                for appearance in with_data or self.appearances
                for location in appearance.locations
            }
        )

    def format_summary(self, scenario: str | None) -> str:
        """Return one line with the person's name, corpora, scenarios and runs."""
        corpora = ", ".join(f"{host}:{directory}" for host, directory in self.list_corpora())
        scenarios = sorted({appearance.scope.scenario or "unknown" for appearance in self.select_appearances(scenario)})
        runs = ", ".join(self.list_runs(scenario))
        return f"'{self.name}': corpus {corpora or 'unknown'}; scenarios {', '.join(scenarios)}; runs {runs}"


def group_people(appearances: Iterable[Appearance]) -> list[Person]:
    """Return the distinct people of each name."""
    by_name: defaultdict[str, list[Appearance]] = defaultdict(list)
    for appearance in appearances:
        by_name[appearance.name].append(appearance)
    return [person for name, namesakes in by_name.items() for person in _group_namesakes(name, namesakes)]


def _group_namesakes(name: str, appearances: list[Appearance]) -> list[Person]:
    batches: defaultdict[tuple[Evidence, bool], list[Appearance]] = defaultdict(list)
    for appearance in appearances:
        batches[appearance.evidence, appearance.role in DATA_ROLES].append(appearance)

    def get_weakness(key: tuple[Evidence, bool]) -> tuple[bool, ...]:
        evidence, has_data = key
        return not evidence.recordings, not has_data, not evidence.directories

    # The strongest evidence comes first, so that weak evidence never joins two people whom their recordings separate.
    people: list[Person] = []
    for evidence, has_data in sorted(batches, key=get_weakness):
        batch = batches[evidence, has_data]
        matches = _find_matches(people, evidence)
        if matches and not has_data:
            for person in matches:  # a name alone is removed with any person whom it may mean
                person.appearances += batch
            continue
        if not evidence.recordings and len(matches) > 1:
            matches = []
        people = [person for person in people if person not in matches]
        combined_evidence = combine_evidence([evidence, *(match.evidence for match in matches)])
        earlier_appearances = [appearance for match in matches for appearance in match.appearances]
        people.append(Person(name, combined_evidence, earlier_appearances + batch))
    return people


def _find_matches(people: list[Person], evidence: Evidence) -> list[Person]:
    if not evidence.directories:  # a damaged `start` record, or a run that could not start
        return people
    matches = [person for person in people if is_same_person(person.evidence, evidence, lambda: True)]
    if evidence.recordings:
        return matches
    return [person for person in matches if person.evidence.sites & evidence.sites] or matches
