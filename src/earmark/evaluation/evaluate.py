"""`earmark evaluate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from earmark.attacks import Attack
from earmark.data.clips import Corpus
from earmark.data.reader import Data, read_corpus
from earmark.errors import EarmarkError
from earmark.evaluation.clips import Evaluation, evaluate_clips
from earmark.evaluation.detection import DetectionEvaluation, evaluate_detection
from earmark.evaluation.label_sets import LabelSetEvaluation, evaluate_label_sets
from earmark.files import PathLike
from earmark.inference.runner import SURE, opened
from earmark.inference.scoring import scorer_of
from earmark.inference.searching import Searcher, Thresholds
from earmark.model.base import Model
from earmark.model.classifier import Classifier
from earmark.outputs import check_output, write_output
from earmark.tasks import task_of

AnyEvaluation = Evaluation | LabelSetEvaluation | DetectionEvaluation


def evaluate(
    model: Model | PathLike,
    data: Data,
    *,
    threshold: Thresholds = SURE,
    attack: str | Mapping[str, Any] | Attack | None = None,
    picture: PathLike | None = None,
    device: str = "auto",
    precision: str = "auto",
    overwrite: bool = False,
) -> AnyEvaluation:
    """Score a model on the labels of DATA: as a classifier on clips, and as a detector on marked recordings.

    `picture` names a PNG file for the confusion matrix. `threshold` is that of `detect`.
    """
    chosen = None if attack is None else Attack.create(attack)
    if picture is not None and Path(picture).suffix.lower() != ".png":
        raise EarmarkError(f"The picture is a PNG, so its name must end in .png: {picture}.")
    corpus, model = read_corpus(data), opened(model)
    if picture is not None:
        check_output(Path(picture), corpus.files, overwrite=overwrite)
    corpus = corpus.having(clip for clip in corpus.clips if clip.label)
    if not corpus.clips:
        raise EarmarkError(
            f"{corpus.source} has no labelled clips to score. For unlabelled ones, use `earmark predict`."
        )
    if (chosen or picture) and scored_as(model, corpus) != "one-label":
        raise EarmarkError("An attack and a confusion matrix are for a classifier, on clips with one label each.")
    result = evaluate_on(model, corpus, threshold=threshold, attack=chosen, device=device, precision=precision)
    if picture is not None and isinstance(result, Evaluation):
        from earmark.figures import confusion_png

        write_output(Path(picture), confusion_png(result.confusion, result.classes, f"accuracy {result.accuracy:.1%}"))
    corpus.skipped.report()
    return result


def scored_as(model: Model, corpus: Corpus) -> str:
    if task_of(corpus.clips).name == "events" and any(clip.is_span for clip in corpus.clips):
        return "events"
    is_plain = isinstance(model, Classifier) and all(len(clip.labels) == 1 for clip in corpus.clips)
    return "one-label" if is_plain else "several-labels"


def evaluate_on(
    model: Model,
    corpus: Corpus,
    *,
    threshold: Thresholds = SURE,
    attack: Attack | None = None,
    device: str,
    precision: str,
) -> AnyEvaluation:
    kind = scored_as(model, corpus)
    if kind == "one-label":
        assert isinstance(model, Classifier)
        return evaluate_clips(model, corpus, attack, device, precision)
    searcher, scorer = Searcher(model, threshold), scorer_of(model, device, precision)
    return (evaluate_detection if kind == "events" else evaluate_label_sets)(searcher, scorer, corpus)
