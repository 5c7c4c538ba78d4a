"""Random generators that depend on the seed, the trial and a purpose; never on order, worker or point."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Seeds:
    seed: int
    trial: str

    def create_rng(self, *purpose: str | int) -> np.random.Generator:
        """Return a new generator seeded from a hash of `seed`, `trial` and `purpose`."""
        digest = hashlib.sha256(json.dumps([self.seed, self.trial, *purpose]).encode()).digest()
        return np.random.default_rng(int.from_bytes(digest[:16]))
