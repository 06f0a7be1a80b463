"""Image classifiers and zero-shot models, through transformers."""
