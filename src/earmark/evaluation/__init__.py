"""Scoring models against labels, and statistics."""
