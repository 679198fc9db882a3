"""Support for Python itself: source text, classes, annotations, locks and forks."""
