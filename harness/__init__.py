"""Runs the exporter, the simulator and real servers on loopback, for the tests and the benchmarks."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
RELEASED = "6a600ae"  # released/ holds its rules, and a recording of its behaviour
