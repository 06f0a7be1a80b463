"""Pictures: finding, loading and changing them, and detecting copies."""
