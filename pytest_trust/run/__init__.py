"""Settings, the plan, its execution and the gates: the one path behind every entry point."""
