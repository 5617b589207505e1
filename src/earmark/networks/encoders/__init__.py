"""Pretrained encoders, and the pooling that makes one embedding of their layers."""

from earmark.networks.encoders.embedder import Embedder

__all__ = ["Embedder"]
