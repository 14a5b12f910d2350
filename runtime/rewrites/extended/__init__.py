"""The fusions that ORT applies once nodes have providers. Gelu and LayerNorm also run earlier, on recent opsets."""
