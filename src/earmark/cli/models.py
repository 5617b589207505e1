"""Commands that make and use models."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import earmark
from earmark.cli import options as o
from earmark.cli.console import print_json


def demo(
    out: Annotated[Path | None, Option(help="Keep the sounds and the model here.")] = None, seed: o.Seed = 0
) -> None:
    """Run the whole job on synthesised sounds."""
    from earmark.cli.scores import print_evaluation

    result = earmark.demo(out, seed=seed)
    print("Scores on held-out synthetic sounds, after training with 3 labels for each class:\n")
    print_evaluation(result)


def train(
    data: o.SeveralData,
    out: o.NewModel,
    complete: Annotated[
        bool, Option("--complete", help="Marked recordings hold no class outside their marks.")
    ] = False,
    unlabelled: o.Unlabelled = None,
    recipe: o.Recipe = None,
    method: o.Method = None,
    network: o.Network = None,
    settings: o.Set = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
) -> None:
    """Train a model. Run it again to resume after a kill."""
    from earmark.learners.fitting import describe

    model = earmark.train(
        data,
        out,
        unlabelled=unlabelled,
        complete=complete,
        recipe=recipe,
        method=method,
        network=network,
        settings=o.parsed(settings),
        seed=seed,
        device=device,
        overwrite=overwrite,
    )
    print(f"Saved {out}.\n{describe(model.record.assessment)}")


def predict(
    model: o.Model,
    audio: o.Audio,
    out: Annotated[Path | None, Option(help="A CSV file; a killed job resumes. Default: standard output.")] = None,
    unsure: Annotated[
        bool, Option("--unsure", help="Add columns that say which sounds are doubtful, and why.")
    ] = False,
    scores: Annotated[bool, Option("--scores", help="Add a column for each class.")] = False,
    threshold: o.Threshold = 0.5,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    jobs: o.Jobs = 1,
    ray: o.Ray = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Give each clip a label: path,label,confidence."""
    earmark.predict(
        model,
        audio,
        out or sys.stdout,
        threshold=threshold,
        unsure=unsure,
        scores=scores,
        device=device,
        precision=precision,
        jobs=jobs,
        ray=ray,
        overwrite=overwrite,
    )


def evaluate(
    model: o.Model,
    data: o.Data,
    json: o.Json = False,
    picture: Annotated[Path | None, Option(help="Also draw the confusion matrix in this PNG file.")] = None,
    attack: Annotated[str | None, Option(help="Also score under this attack.")] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the attack.")] = None,
    threshold: o.Thresholds = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    overwrite: o.Overwrite = False,
) -> None:
    """Score a model on labelled clips or marked recordings."""
    from earmark.cli.scores import print_evaluation

    values = {key.removeprefix("attack."): value for key, value in o.parsed(settings).items()}
    chosen = {"name": attack, **values} if attack or values else None
    result = earmark.evaluate(
        model,
        data,
        threshold=o.thresholds(threshold),
        attack=chosen,
        picture=picture,
        device=device,
        precision=precision,
        overwrite=overwrite,
    )
    (print_json if json else print_evaluation)(result)


def detect(
    model: o.Model,
    audio: Annotated[list[Path], Argument(help="Files or folders, or - for standard input.")],
    out: Annotated[
        Path | None, Option(help="The file of events; a killed job resumes. Default: standard output.")
    ] = None,
    format: Annotated[str | None, Option(help="csv, raven or audacity. Default: by the ending of --out.")] = None,
    threshold: o.Thresholds = None,
    scores: Annotated[Path | None, Option(help="Also write each class's scores over time in this CSV file.")] = None,
    rate: Annotated[int | None, Option(help="Standard input is raw 16-bit mono at this rate.")] = None,
    overlap: Annotated[float, Option(help="For a classifier, the share of a window that the next one repeats.")] = 0.5,
    background: Annotated[list[str] | None, Option(help="A class that is no event; may be repeated.")] = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    jobs: o.Jobs = 1,
    ray: o.Ray = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Find events in long recordings: path,start,end,label,confidence."""
    earmark.detect(
        model,
        audio,
        out or sys.stdout,
        rate=rate,
        threshold=o.thresholds(threshold),
        scores=scores,
        overlap=overlap,
        background=background or (),
        format=format,
        device=device,
        precision=precision,
        jobs=jobs,
        ray=ray,
        collect=False,
        overwrite=overwrite,
    )


def distil(
    model: o.Model,
    data: o.Data,
    out: o.NewModel,
    unlabelled: o.Unlabelled = None,
    settings: o.Set = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
) -> None:
    """Teach a model's answers to a small network, for small devices."""
    values = o.parsed(settings)
    earmark.distil(
        model, data, out, unlabelled=unlabelled, settings=values, seed=seed, device=device, overwrite=overwrite
    )
    print(f"Saved {out}.")


def export(
    model: o.Model, out: Annotated[Path, Option(help="The .onnx file to write.")], overwrite: o.Overwrite = False
) -> None:
    """Write a model as one ONNX file: waveform in, probabilities out."""
    print(f"Saved {earmark.export(model, out, overwrite=overwrite)}.")
