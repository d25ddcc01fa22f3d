"""The rows of a baseline, which `book` writes and `build` compares."""
