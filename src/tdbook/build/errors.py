"""The build's one kind of error."""


class BuildError(Exception):
    """A fault in the book or its tools, with a message for the person building it."""
