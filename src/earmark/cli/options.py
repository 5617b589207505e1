"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Data = Annotated[
    Path, Argument(help="A folder of class folders, a table with path and label, or ESC-50 or UrbanSound8K.")
]
Model = Annotated[Path, Argument(help="A model folder.")]
Audio = Annotated[list[Path], Argument(help="Files or folders.")]
NewModel = Annotated[Path, Option("--out", help="The model folder to write.")]
Unlabelled = Annotated[Path | None, Option(help="A further folder of unlabelled clips.")]
Recipe = Annotated[str | None, Option(help="default, scratch, cheifa2022, jain2023, or a TOML file.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting; may be repeated.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result on one machine.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Precision = Annotated[str, Option(help="float32, bfloat16, or auto: bfloat16 where the hardware has it.")]
Threshold = Annotated[float, Option(help="The confidence below which the model is unsure.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is at --out.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def parsed(settings: list[str] | None) -> dict[str, Any]:
    from earmark.training.recipe_files import parse_setting

    return dict(map(parse_setting, settings or []))
