"""Recipes, and the learners that make models by them."""
