"""Batched, stateless augmentations, for earmark's loop or your own. Importing this registers them."""

from earmark.augmentations.base import Augmentation
from earmark.augmentations.levels import BackgroundNoise, Compression, Gain, Noise
from earmark.augmentations.masks import CutOut, Dropout, Occlusion, SpecAugment
from earmark.augmentations.pool import Pool
from earmark.augmentations.spectral import Equaliser, NoiseFloor, Warp
from earmark.augmentations.timing import PitchShift, Speed, TimeShift, TimeStretch

__all__ = [
    "Augmentation",
    "BackgroundNoise",
    "Compression",
    "CutOut",
    "Dropout",
    "Equaliser",
    "Gain",
    "Noise",
    "NoiseFloor",
    "Occlusion",
    "PitchShift",
    "Pool",
    "SpecAugment",
    "Speed",
    "TimeShift",
    "TimeStretch",
    "Warp",
]
