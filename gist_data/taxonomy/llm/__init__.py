"""Labels from an LLM, after TnT-LLM (arXiv 2403.12173): embeddings propose, and the model decides."""
