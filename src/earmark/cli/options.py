"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from earmark.errors import EarmarkError

Data = Annotated[
    Path, Argument(help="A folder of class folders or of marked recordings, or a table of paths and labels.")
]
SeveralData = Annotated[list[Path], Argument(help="Folders of class folders or of marked recordings, or tables.")]
Model = Annotated[Path, Argument(help="A model folder.")]
Audio = Annotated[list[Path], Argument(help="Files or folders.")]
NewModel = Annotated[Path, Option("--out", help="The model folder to write.")]
Unlabelled = Annotated[Path | None, Option(help="A further folder of unlabelled clips.")]
Recipe = Annotated[str | None, Option(help="default, scratch, cheifa2022, jain2023, or a TOML file.")]
Method = Annotated[str | None, Option(help="A method from `earmark list`.")]
Network = Annotated[str | None, Option(help="A network from `earmark list`.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting; may be repeated.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result on one machine.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(help="float32, bfloat16, or auto: the fastest that the hardware has.")]
Jobs = Annotated[int, Option(help="Processes that share the work on each device.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Share the work over this Ray cluster.")]
Threshold = Annotated[float, Option(help="The confidence below which the model is unsure.")]
Thresholds = Annotated[
    list[str] | None,
    Option("--threshold", metavar="T|CLASS=T", help="From 0 to 1; lower finds more. Default: 0.5. May be repeated."),
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace results that were changed, or that earmark did not write.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def thresholds(given: list[str] | None) -> dict[str | None, float]:
    pairs = [text.rpartition("=") for text in given or []]
    try:
        return {name.strip() or None: float(value) for name, _, value in pairs}
    except ValueError:
        raise EarmarkError(f"A threshold is written 0.7 or CLASS=0.7, not {' '.join(given or [])!r}.") from None


def parsed(settings: list[str] | None) -> dict[str, Any]:
    if not settings:
        return {}
    from earmark.learners.recipe_files import parse_setting  # this imports every learner

    return dict(map(parse_setting, settings))
