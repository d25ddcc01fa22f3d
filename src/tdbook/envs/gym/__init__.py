"""The bridges to Gymnasium, and the only part of `envs` that imports it."""
