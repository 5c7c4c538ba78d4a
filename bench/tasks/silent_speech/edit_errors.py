"""Deletions, substitutions and insertions between a reference and a hypothesis."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Generic, TypeVar

from rapidfuzz.distance import Levenshtein

Label = TypeVar("Label", bound=Hashable)


@dataclass(frozen=True)
class EditErrors(Generic[Label]):
    """`pairs` holds (reference, hypothesis) labels in order, with None for a gap. Concatenate to pool sentences."""

    pairs: tuple[tuple[Label | None, Label | None], ...]

    @property
    def reference_length(self) -> int:
        """N, the length of the reference."""
        return len(self.pairs) - self.insertions

    @property
    def deletions(self) -> int:
        return sum(hypothesis is None for _, hypothesis in self.pairs)

    @property
    def substitutions(self) -> int:
        return sum(reference != hypothesis for reference, hypothesis in self.pairs) - self.deletions - self.insertions

    @property
    def insertions(self) -> int:
        return sum(reference is None for reference, _ in self.pairs)

    @property
    def total(self) -> int:
        """D + S + I, the edit distance."""
        return self.deletions + self.substitutions + self.insertions

    @property
    def accuracy(self) -> float:
        """P = (N - D - S - I) / N. Insertions can take it below zero, and it is NaN if N is 0."""
        return 1 - self.total / self.reference_length if self.reference_length else float("nan")


def align_labels(reference: Sequence[Label], hypothesis: Sequence[Label]) -> EditErrors[Label]:
    """Return an alignment with the minimum edit distance. No label may be None."""
    # RapidFuzz compares hashes, and would confuse "a" with 97, or -1 with -2.
    codes = {label: code for code, label in enumerate(dict.fromkeys([*reference, *hypothesis]))}
    pairs: list[tuple[Label | None, Label | None]] = []
    for opcode in Levenshtein.opcodes([codes[label] for label in reference], [codes[label] for label in hypothesis]):
        pairs += zip_longest(
            reference[opcode.src_start : opcode.src_end], hypothesis[opcode.dest_start : opcode.dest_end]
        )
    return EditErrors(tuple(pairs))
