"""Declarations of the metrics for faults that scale-invariant, aligned quality scores cannot show."""

from lab.notebook.records import Metric

LEVEL = Metric("level", "dB", "unchanged", 3, item_tolerance=3, guard=True)
# A shorter delay is not better by itself: it may be lost samples, and it moves the output against other streams.
DELAY = Metric("delay", "ms", "unchanged", 1, item_tolerance=2, guard=True)
POLARITY = Metric("polarity", "", "higher", 0, minimum=0, maximum=1, guard=True)
CLIPPING = Metric("clipping", "", "lower", 0.001, minimum=0, maximum=1, item_tolerance=0.01, guard=True)

SIGNAL_METRICS = (LEVEL, DELAY, POLARITY, CLIPPING)
