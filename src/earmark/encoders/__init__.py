"""Encoders, and the pooling that makes one embedding of their layers. Importing this registers them."""

from earmark.encoders.embedder import Embedder
from earmark.encoders.kinds import Encoder, FromFile, Peak, Picture, Pitch, Pretrained, Rhythm, from_module

__all__ = ["Embedder", "Encoder", "FromFile", "Peak", "Picture", "Pitch", "Pretrained", "Rhythm", "from_module"]
