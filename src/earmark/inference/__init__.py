"""Using a model: predict, evaluate, detect, export."""
