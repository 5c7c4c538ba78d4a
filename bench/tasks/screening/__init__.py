"""Screening for Parkinson's disease from sustained vowels. It is for research, and diagnoses nobody."""

from bench.tasks.screening.task import ScreeningTask

TASK = ScreeningTask()
