"""The transformers back end. Only `backend` may be imported without loading torch."""
