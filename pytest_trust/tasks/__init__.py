"""What a task is made of, what it is given in a run, and the registry of all declarations."""
