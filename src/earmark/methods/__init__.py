"""Training methods, one to a file. Importing this registers them."""

from earmark.methods.base import Batch, Losses, Method
from earmark.methods.deep_co_training import DeepCoTraining
from earmark.methods.fixmatch import FixMatch
from earmark.methods.freematch import FreeMatch
from earmark.methods.itermixup import IterMixup
from earmark.methods.mean_teacher import MeanTeacher
from earmark.methods.mixmatch import MixMatch
from earmark.methods.pseudo_label import PseudoLabel
from earmark.methods.remixmatch import ReMixMatch
from earmark.methods.supervised import Supervised

__all__ = [
    "Batch",
    "DeepCoTraining",
    "FixMatch",
    "FreeMatch",
    "IterMixup",
    "Losses",
    "MeanTeacher",
    "Method",
    "MixMatch",
    "PseudoLabel",
    "ReMixMatch",
    "Supervised",
]
