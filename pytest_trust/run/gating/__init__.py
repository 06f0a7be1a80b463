"""After the inference: verdicts, baselines and scores."""
