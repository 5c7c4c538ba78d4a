"""Reports and exports of a run, and their redaction."""
