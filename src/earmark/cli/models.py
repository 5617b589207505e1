"""Commands that make and use models."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import earmark
from earmark.cli import options as o
from earmark.cli.console import print_json, print_table
from earmark.progress import count, log

if TYPE_CHECKING:
    from earmark.inference.evaluate import Evaluation


def demo(
    out: Annotated[Path | None, Option(help="Keep the sounds and the model here.")] = None, seed: o.Seed = 0
) -> None:
    """Run the whole job on synthesised sounds."""
    result = earmark.demo(out, seed=seed)
    print("Scores on held-out synthetic sounds, after training with 3 labels for each class:\n")
    _print_evaluation(result)


def train(
    data: o.Data,
    out: o.NewModel,
    unlabelled: o.Unlabelled = None,
    recipe: o.Recipe = None,
    method: Annotated[str | None, Option(help="A method from `earmark list`.")] = None,
    network: Annotated[str | None, Option(help="A network from `earmark list`.")] = None,
    settings: o.Set = None,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
) -> None:
    """Train a model. Run it again to resume after a kill."""
    from earmark.training.assessment import describe

    model = earmark.train(
        data,
        out,
        unlabelled=unlabelled,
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
    unsure: Annotated[bool, Option("--unsure", help="Add a column that marks doubtful and unfamiliar sounds.")] = False,
    threshold: o.Threshold = 0.5,
    device: o.Device = "auto",
    precision: o.Precision = "float32",
    overwrite: o.Overwrite = False,
) -> None:
    """Give each clip a label: path,label,confidence."""
    earmark.predict(
        model,
        audio,
        out or sys.stdout,
        threshold=threshold,
        unsure=unsure,
        device=device,
        precision=precision,
        overwrite=overwrite,
    )


def evaluate(
    model: o.Model,
    data: o.Data,
    json: o.Json = False,
    picture: Annotated[Path | None, Option(help="Also draw the confusion matrix in this PNG file.")] = None,
    attack: Annotated[str | None, Option(help="Also score under this attack.")] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the attack.")] = None,
    device: o.Device = "auto",
    precision: o.Precision = "float32",
) -> None:
    """Score a model on labelled clips."""
    values = {key.removeprefix("attack."): value for key, value in o.parsed(settings).items()}
    chosen = {"name": attack, **values} if attack or values else None
    result = earmark.evaluate(model, data, attack=chosen, picture=picture, device=device, precision=precision)
    (print_json if json else _print_evaluation)(result)


def _print_evaluation(result: "Evaluation") -> None:
    macro = "macro", result.macro_precision, result.macro_recall, result.macro_f1, result.clips
    per_class = [(name, *row.values()) for name, row in result.per_class.items()]
    print_table(["class", "precision", "recall", "F1", "clips"], [*per_class, macro])
    numbered = [f"{number} {name}" for number, name in enumerate(result.classes, 1)]
    header = ["true \\ predicted", *map(str, range(1, len(numbered) + 1))]
    print_table(header, [(name, *row) for name, row in zip(numbered, result.confusion, strict=True)])
    rows = [["-" if value is None else value for value in row.values()] for row in result.by_threshold]
    print_table(["threshold", "kept", "precision", "recall"], rows)
    print(f"Accuracy {result.accuracy:.1%}, error rate {result.error_rate:.1%}, on {count(result.clips, 'clip')}.")
    print(f"Macro F1 {result.macro_f1:.3f}, calibration error {result.calibration_error:.3f}.")
    if result.attack:
        print(f"Accuracy under the {result.attack['name']} attack: {result.attack['accuracy']:.1%}.")
    if result.trained_on:
        print(f"The model was trained on {result.trained_on} of these clips.")


def detect(
    model: o.Model,
    audio: o.Audio,
    out: Annotated[Path, Option(help="The file of events; a killed job resumes.")],
    format: Annotated[str | None, Option(help="csv, raven or audacity. Default: by the ending of --out.")] = None,
    threshold: o.Threshold = 0.5,
    overlap: Annotated[float, Option(help="The share of a window that the next one repeats.")] = 0.5,
    background: Annotated[list[str] | None, Option(help="A class that is no event; may be repeated.")] = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    overwrite: o.Overwrite = False,
) -> None:
    """Find events in long recordings: path,start,end,label,confidence."""
    events = earmark.detect(
        model,
        audio,
        out,
        threshold=threshold,
        overlap=overlap,
        background=background or (),
        format=format,
        device=device,
        precision=precision,
        overwrite=overwrite,
    )
    log.info("Wrote %s to %s.", count(len(events), "event"), out)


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
    """Teach a model's answers to the compact network, for small devices."""
    values = o.parsed(settings)
    earmark.distil(
        model, data, out, unlabelled=unlabelled, settings=values, seed=seed, device=device, overwrite=overwrite
    )
    print(f"Saved {out}.")


def export(model: o.Model, out: Annotated[Path, Option(help="The .onnx file to write.")]) -> None:
    """Write a model as one ONNX file: waveform in, probabilities out."""
    print(f"Saved {earmark.export(model, out)}.")
