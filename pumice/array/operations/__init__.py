"""The namespace's functions that take arrays. They check arguments and call the engine."""
