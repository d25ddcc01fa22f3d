"""Running a submission: in a process of its own, as Jupyter would, and within limits."""
