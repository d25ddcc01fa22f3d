"""Learning from logged steps in a DataFrame."""
