"""Grids of runs, their executors, statistics and report."""
