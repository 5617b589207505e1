"""A recipe: a full set of training settings."""

from typing import Annotated, Any

from pydantic import BeforeValidator, GetPydanticSchema
from pydantic_core import core_schema

from earmark.attacks import Attack
from earmark.audio.features import Features, Waveform
from earmark.augmentations import Pool
from earmark.components import Settings, chosen, setting
from earmark.encoders import Encoder
from earmark.hardware import Precision
from earmark.learners.base import Learner
from earmark.limits import MAX_RATE, MAX_WINDOW_SECONDS, MIN_RATE
from earmark.methods import Method
from earmark.networks import Network
from earmark.tasks import Task


def _as_pool(value: Any) -> Pool:
    if isinstance(value, Pool):
        return value
    return Pool.checked(value if isinstance(value, dict) else {"transforms": value}, "pool")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


_Pool = Annotated[Pool, GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(_as_pool))]


class Recipe(Settings):
    """Every training setting. The defaults here are plain ones; the named recipes override them."""

    task: Annotated[Task, chosen(Task)] | None = setting(None, "unset: the data decides")
    complete: bool = setting(False, "a recording with marks holds none of the classes anywhere else")
    learner: Annotated[Learner, chosen(Learner)] | None = setting(None, "unset: by the task and the method")
    method: Annotated[Method, chosen(Method)] | None = setting(None, "unset: propagate labels over embeddings")
    network: Annotated[Network, chosen(Network)] | None = setting(None, "what the method trains")
    encoder: Annotated[tuple[Annotated[Encoder, chosen(Encoder)], ...], BeforeValidator(_as_list)] = setting(
        (), "names on the Hugging Face hub, folders, ONNX or TFLite files, or encoders from the list", max_length=16
    )
    fine_tune: bool = setting(False, "let the method train the encoder too")
    attack: Annotated[Attack, chosen(Attack)] = setting("fgsm", "Deep Co-Training's attack")
    features: Annotated[Features, chosen(Features)] = setting("log-mel", "the front end, where there is no encoder")
    weak: _Pool = setting((), "the pool of weak augmentations")
    strong: _Pool = setting((), "the pool of strong augmentations")

    rate: int | None = setting(None, "samples a second; unset: the files' median", ge=MIN_RATE, le=MAX_RATE)
    max_rate: int = setting(44_100, "the highest rate chosen from the files", ge=MIN_RATE, le=MAX_RATE)
    clip_seconds: float | None = setting(None, "the window; unset: from the clips", ge=0.05, le=MAX_WINDOW_SECONDS)

    steps: int | None = setting(None, "optimiser steps; overrides epochs", ge=1, le=10**8)
    epochs: int = setting(100, "passes over the longer of the labelled and unlabelled streams", ge=1, le=10**6)
    batch_size: int = setting(64, "clips in a step, labelled and unlabelled together", ge=2, le=8192)
    labelled_batch_share: float | None = setting(None, "labelled share of a batch; unset: the data's", gt=0, lt=1)
    learning_rate: float = setting(0.001, "Adam's highest rate, which decays along a cosine", gt=0)
    encoder_rate_share: float = setting(0.03, "a fine-tuned encoder's share of that rate", gt=0, le=1)
    warm_up: float = setting(0.0, "share of training over which the rate first rises", ge=0, lt=1)
    weight_decay: float = setting(0.0, "decoupled weight decay", ge=0)
    settle_batch_norm: bool = setting(False, "at the end, take batch-norm statistics from clean clips")

    precision: Precision = setting("auto", "auto takes bfloat16 where the hardware has it")
    memory_mb: int = setting(
        1024, "most memory for resident waveforms, and again for features; the rest is on disk", ge=0
    )
    checkpoint_seconds: float = setting(30.0, "time between checkpoints", ge=0)

    def __post_init__(self) -> None:
        if self.method is None and not self.encoder:
            raise ValueError("with no encoder there are no embeddings to propagate over, so name a method")
        if (self.method is None) != (self.network is None):
            raise ValueError("a method needs a network, and a network a method")
        if self.learner and self.learner.needs_method and not self.method:
            raise ValueError(f"the {self.learner.name} learner needs a method")
        transforms = (*self.weak.transforms, *self.strong.transforms)
        if isinstance(self.features, Waveform) and (unfit := [t.name for t in transforms if t.domain == "features"]):
            raise ValueError(f"{unfit[0]} changes a log-mel, and the features are the waveform. Set weak and strong")
        if self.fine_tune and not (self.method and self.encoder):
            raise ValueError("fine_tune needs a method and an encoder")

    def outcome_spec(self) -> dict[str, Any]:
        """The settings that bear on the model."""
        spec = {key: value for key, value in self.spec().items() if key not in ("memory_mb", "checkpoint_seconds")}
        # A study's stored results are known by these, so settings that are newer than them count only once set.
        return {key: value for key, value in spec.items() if value or key not in ("task", "complete", "learner")}
