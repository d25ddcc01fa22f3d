"""Q-networks for many runs at once. Every tensor's first axis is the run."""
