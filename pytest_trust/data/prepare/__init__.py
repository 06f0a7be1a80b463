"""Making data folders, from downloads and from other formats."""
