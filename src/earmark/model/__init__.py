"""The saved classifier, its format, and metrics."""
