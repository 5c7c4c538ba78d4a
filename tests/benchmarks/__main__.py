"""The benchmarks: python -m tests.benchmarks [NAME...]. Exits with 1 if a target is missed. Use an idle machine."""

import importlib
import logging
import os
import sys

from bench.runner.pool import ONE_THREAD

KERNEL_GROUPS = "em", "responses", "separation", "captures", "hmm", "silent_speech", "hybrid_network", "screening"
GROUPS = *KERNEL_GROUPS, "boards", "suites", "interface", "scaling", "notebook", "notebook_shapes"

if any(os.environ.get(name) != value for name, value in ONE_THREAD.items()):
    # BLAS is already loaded, so the thread limit needs a new process.
    os.execve(sys.executable, sys.orig_argv, os.environ | ONE_THREAD)

logging.disable(logging.WARNING)  # notes on the corpora, and Streamlit's on running without a browser
any_target_missed = False
for name in sys.argv[1:] or GROUPS:
    for measurement in importlib.import_module(f"tests.benchmarks.{name}").run_benchmarks():
        print(measurement, flush=True)
        any_target_missed |= not measurement.meets_target
sys.exit(any_target_missed)
