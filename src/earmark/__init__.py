"""Train a sound classifier from a few labelled clips and many unlabelled ones.

Names are imported on first use, so that `earmark --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from earmark.augmentations.gallery import augment as augment
    from earmark.catalogue import list_components as list_components
    from earmark.data.fetching import fetch as fetch
    from earmark.data.inspection import inspect as inspect
    from earmark.errors import EarmarkError as EarmarkError
    from earmark.estimator import EmbeddingClassifier as EmbeddingClassifier
    from earmark.estimator import SoundClassifier as SoundClassifier
    from earmark.evaluation.demo import demo as demo
    from earmark.evaluation.evaluate import evaluate as evaluate
    from earmark.evaluation.summary import summarise as summarise
    from earmark.eviction import cache as cache
    from earmark.inference.detect import detect as detect
    from earmark.inference.detect import listen as listen
    from earmark.inference.distil import distil as distil
    from earmark.inference.embed import embed as embed
    from earmark.inference.export import export as export
    from earmark.inference.predict import predict as predict
    from earmark.labelling.search import search as search
    from earmark.labelling.server import label as label
    from earmark.labelling.suggest import suggest as suggest
    from earmark.learners.train import train as train
    from earmark.model.storage import load as load
    from earmark.model.storage import save as save
    from earmark.studies.compare import compare as compare
    from earmark.studies.study import plan_study as plan_study
    from earmark.studies.study import study as study
    from earmark.studies.tune import tune as tune

__version__ = "0.5.0"
_HOMES = {
    "EarmarkError": "errors",
    "augment": "augmentations.gallery",
    "EmbeddingClassifier": "estimator",
    "SoundClassifier": "estimator",
    "cache": "eviction",
    "compare": "studies.compare",
    "demo": "evaluation.demo",
    "detect": "inference.detect",
    "distil": "inference.distil",
    "embed": "inference.embed",
    "evaluate": "evaluation.evaluate",
    "export": "inference.export",
    "fetch": "data.fetching",
    "inspect": "data.inspection",
    "label": "labelling.server",
    "list_components": "catalogue",
    "listen": "inference.detect",
    "load": "model.storage",
    "plan_study": "studies.study",
    "predict": "inference.predict",
    "save": "model.storage",
    "search": "labelling.search",
    "summarise": "evaluation.summary",
    "study": "studies.study",
    "suggest": "labelling.suggest",
    "train": "learners.train",
    "tune": "studies.tune",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'earmark' has no attribute {name!r}")
        return getattr(import_module(f"earmark.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
