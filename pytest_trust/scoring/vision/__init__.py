"""Scoring boxes, masks, poses, embeddings and pictures."""
