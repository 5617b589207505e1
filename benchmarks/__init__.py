"""Speed and quality, measured. Run `python -m benchmarks --help`."""
