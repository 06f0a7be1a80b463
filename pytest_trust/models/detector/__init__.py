"""An object detector, through transformers."""
