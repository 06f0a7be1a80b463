"""Pictures as recipes, the one loader, and pictures made from others."""
