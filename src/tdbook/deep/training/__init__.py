"""Running an agent: the loop, its checkpoints, and many runs side by side."""
