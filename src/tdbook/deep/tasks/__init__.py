"""Environments, in the form that a network needs."""
