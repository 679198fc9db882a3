"""What Pumice asks of Python itself: source text, classes, annotations, locks and forks."""
