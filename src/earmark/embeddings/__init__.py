"""The store of embeddings, and nearest neighbours."""
