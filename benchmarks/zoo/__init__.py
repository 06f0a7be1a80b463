"""Harmful and good models, and the stages that they run on."""
