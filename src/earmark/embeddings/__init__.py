"""Encoders' outputs in the store, and nearest neighbours."""
