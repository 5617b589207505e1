"""One label a clip, spread over pretrained embeddings."""
