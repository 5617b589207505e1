"""Recipes, the one loop, checkpoints, and label propagation over embeddings."""
