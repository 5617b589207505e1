"""Commands about data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import earmark
from earmark.cli import options as o
from earmark.cli.console import duration, print_json, print_table
from earmark.progress import count


def inspect(data: o.Data, json: o.Json = False) -> None:
    """Show classes, counts, lengths, rates, duplicates and bad files."""
    found = earmark.inspect(data)
    if json:
        print_json(found)
        return
    print_table(["class", "clips"], [*found.classes.items(), ("(unlabelled)", found.unlabelled)])
    clips, lengths = sum(found.classes.values()) + found.unlabelled, dict(found.seconds)
    print(f"{count(clips, 'clip')} in {count(len(found.classes), 'class')}, {duration(lengths.pop('total'))} in all")
    print("Lengths:", ", ".join(f"{name} {seconds:.2f} s" for name, seconds in lengths.items()))
    for title, counts in {"Rates in Hz": found.rates, "Channels": found.channels, "Folds": found.folds}.items():
        print(f"{title}:", ", ".join(f"{value} ({count(n, 'clip')})" for value, n in counts.items()) or "none")  # type: ignore[attr-defined]
    print(f"Groups: {found.groups or 'none'}")
    print(f"Sets of duplicates: {len(found.duplicates)}", *map(" = ".join, found.duplicates), sep="\n  ")
    print(f"Bad files: {len(found.bad_files)}", *found.bad_files, sep="\n  ")


def suggest(
    data: o.Data,
    number: Annotated[int, Option("--count", help="How many clips to pick.")],
    out: Annotated[Path, Option(help="The CSV file to write, with blank labels to fill in.")],
    unlabelled: o.Unlabelled = None,
    recipe: o.Recipe = None,
    settings: o.Set = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
) -> None:
    """Pick the clips most worth labelling, and list labels that are probably wrong."""
    values = o.parsed(settings)
    found = earmark.suggest(
        data,
        number,
        out,
        unlabelled=unlabelled,
        recipe=recipe,
        settings=values,
        seed=seed,
        device=device,
        overwrite=overwrite,
    )
    print(f"Wrote {count(len(found.clips), 'clip')} to {out}.")
    if doubted := [suspect for suspect in found.suspects if suspect.probably_wrong]:
        print("These labels are probably wrong:")
        print_table(
            ["clip", "label", "likelier", "suspicion"],
            [(s.clip, s.clip.label, s.likelier, s.suspicion) for s in doubted],
        )
    elif found.suspects:
        print(f"None of the {len(found.suspects)} labels that could be tested looks wrong.")


def label(
    data: o.Data,
    review: Annotated[Path | None, Option(metavar="EVENTS", help="Detections to accept or reject.")] = None,
    places: Annotated[bool, Option("--places", help="The folders in DATA are sites or dates, not classes.")] = False,
    port: Annotated[int, Option(help="The port on 127.0.0.1; 0 takes a free one.")] = 0,
    round_size: Annotated[int, Option(help="Clips between retrainings.")] = 20,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    recipe: o.Recipe = None,
    settings: o.Set = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
) -> None:
    """Listen, mark and check in a local page."""
    values = o.parsed(settings)
    file = earmark.label(
        data,
        review=review,
        places=places,
        port=port,
        round_size=round_size,
        browser=browser,
        recipe=recipe,
        settings=values,
        seed=seed,
        device=device,
    )
    print(f"The labels are in {file}. `earmark train {data}` reads them.")


def search(
    data: o.Data,
    like: Annotated[list[str], Option(metavar="FILE[:START-END]", help="An example; may be repeated.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    number: Annotated[int, Option("--count", help="How many places to find.")] = 50,
    settings: o.Set = None,
    device: o.Device = "auto",
    jobs: o.Jobs = 1,
    ray: o.Ray = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Find sounds like an example, with no model: path,start,end,score."""
    found = earmark.search(
        data, like, number, out, settings=o.parsed(settings), device=device, jobs=jobs, ray=ray, overwrite=overwrite
    )
    print(f"Wrote {count(len(found), 'place')} to {out}.")


def summarise(
    events: Annotated[Path, Argument(help="A file that `earmark detect` wrote.")],
    out: Annotated[Path, Option(help="The folder for counts.csv and report.html.")],
    audio: Annotated[Path | None, Option(help="The folder that was searched, for the hours recorded.")] = None,
    clips: Annotated[bool, Option("--clips", help="Also cut each event out as a WAV file.")] = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Count events by class, site, day and hour."""
    rows = earmark.summarise(events, out, audio=audio, clips=clips, overwrite=overwrite)
    print(f"Counted {count(sum(row.events for row in rows), 'event')}. The report is {out / 'report.html'}.")


def cache(clear: Annotated[bool, Option("--clear", help="Empty it. Running jobs go on.")] = False) -> None:
    """Show what the cache holds."""
    use = earmark.cache(clear=clear)
    print_table(["kind", "MB"], [(kind, f"{size / 1e6:.1f}") for kind, size in use.bytes_by_kind.items()])
    print(f"{sum(use.bytes_by_kind.values()) / 1e9:.2f} GB of at most {use.limit_bytes / 1e9:g}, in {use.folder}.")


def augment(
    audio: Annotated[Path, Argument(help="One audio file.")],
    out: Annotated[Path, Option(help="The folder for the page.")],
    background: Annotated[Path | None, Option(help="A folder of recordings for background-noise.")] = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a page to hear and see each augmentation."""
    print(earmark.augment(audio, out, background=background, seed=seed, overwrite=overwrite))


def fetch(
    name: Annotated[str, Argument(help="esc10, esc50 or urbansound8k.")],
    out: Annotated[Path | None, Option(help="The folder to make. Default: the data set's name.")] = None,
    url: Annotated[str | None, Option(help="A mirror of the same archive.")] = None,
) -> None:
    """Download and check a public data set, and print the path to use as DATA."""
    print(earmark.fetch(name, out, url=url))
