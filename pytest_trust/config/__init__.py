"""What the user sets: the options, the config file, thresholds and waivers."""
