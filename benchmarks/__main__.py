"""Runs the named benchmarks, or all of them, and prints a Markdown table for each."""

import argparse
import logging
import os
import tempfile
from pathlib import Path

from benchmarks import accuracy, commands, deployment, estimates, field, growth, page, season, signal, training
from earmark.allocator import keep_freed_memory
from earmark.hardware import describe_machine, pick_device

BENCHMARKS = {
    "train": training.whole_command,
    "training": training.steps,
    "winograd": training.winograd_alone,
    "ceiling": training.ceiling,
    "parity": training.parity,
    "growth": growth.corpora,
    "scale": growth.propagation,
    "signal": signal.speeds,
    "predict": deployment.prediction,
    "commands": commands.timings,
    "default": accuracy.default_recipe,
    "estimates": estimates.held_out,
    "search": field.searching,
    "loop": field.loop,
    "unmarked": field.unmarked,
    "digits": field.digits_in_noise,
    "events": field.events,
    "picture": field.picture,
    "speed": season.speed,
    "season": season.growth,
    "workers": season.workers,
    "neighbours": growth.neighbours,
    "page": page.keys,
    "clips": accuracy.clips,
    "one-label": accuracy.one_label,
    "labelling": accuracy.labelling,
    "detect": deployment.detection,
    "distil": deployment.distillation,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds the public data sets")
    args = parser.parse_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    keep_freed_memory()
    logging.getLogger("earmark").setLevel(logging.ERROR)
    print(describe_machine(pick_device()), f"on {os.cpu_count()} cores")
    for name in args.names or BENCHMARKS:
        print(f"\n## {name}\n")
        with tempfile.TemporaryDirectory() as scratch:
            for number, row in enumerate(BENCHMARKS[name](args.data.resolve(), Path(scratch))):
                print("|", " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in row), "|", flush=True)
                print("" if number else "|---" * len(row) + "|\n", end="")


main()
