"""A simulated CoreSpeed, for the demo, the tests and the benchmarks.

It applies the documented rules to a world that can change while it runs. It imports nothing from
the rest of the exporter, so that the two can disagree.
"""
