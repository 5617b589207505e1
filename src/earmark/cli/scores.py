"""An evaluation as tables."""

from earmark.cli.console import duration, print_table
from earmark.evaluation.clips import Evaluation
from earmark.evaluation.detection import DetectionEvaluation
from earmark.evaluation.evaluate import AnyEvaluation
from earmark.progress import count


def print_evaluation(result: AnyEvaluation) -> None:
    if isinstance(result, DetectionEvaluation):
        _print_detection(result)
    else:
        macro = "macro", result.macro_precision, result.macro_recall, result.macro_f1, result.clips
        per_class = [(name, *row.values()) for name, row in result.per_class.items()]
        print_table(["class", "precision", "recall", "F1", "clips"], [*per_class, macro])
        if isinstance(result, Evaluation):
            _print_one_label(result)
        else:
            print(f"Macro F1 {result.macro_f1:.3f}. All labels were right for {result.accuracy:.1%} of {result.clips}.")
    if result.trained_on:
        print(f"The model was trained on {result.trained_on} of these clips.")


def _print_one_label(result: Evaluation) -> None:
    numbered = [f"{number} {name}" for number, name in enumerate(result.classes, 1)]
    header = ["true \\ predicted", *map(str, range(1, len(numbered) + 1))]
    print_table(header, [(name, *row) for name, row in zip(numbered, result.confusion, strict=True)])
    rows = [["-" if value is None else value for value in row.values()] for row in result.by_threshold]
    print_table(["threshold", "kept", "precision", "recall"], rows)
    print(f"Accuracy {result.accuracy:.1%}, error rate {result.error_rate:.1%}, on {count(result.clips, 'clip')}.")
    print(f"Macro F1 {result.macro_f1:.3f}, calibration error {result.calibration_error:.3f}.")
    if result.attack:
        print(f"Accuracy under the {result.attack['name']} attack: {result.attack['accuracy']:.1%}.")


def _print_detection(result: DetectionEvaluation) -> None:
    columns = {
        "seconds: precision": "segment_precision",
        "recall": "segment_recall",
        "F1": "segment_f1",
        "events: precision": "event_precision",
        " recall": "event_recall",
        " F1": "event_f1",
        "F1 by overlap": "overlap_f1",
        "AP": "average_precision",
    }
    rows = [
        (name, *(row[key] for key in columns.values()), round(row["false_alarms_an_hour"]), row["marks"])
        for name, row in [*result.per_class.items(), ("all", result.detection)]
    ]
    print_table(["class", *columns, "false alarms an hour", "marks"], rows)
    print(
        f"Segment F1 {result.detection['segment_f1']:.3f}, event F1 {result.detection['event_f1']:.3f}, "
        f"on {count(result.recordings, 'recording')} ({duration(result.seconds)}) taken as fully marked."
    )
