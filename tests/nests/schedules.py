"""The schedule under which each generated nest is run."""


def schedules(seed):
    """Return a function from a pipeline to a pipeline, or None for the compiler's own choice."""
    return None
