"""The parts of Pumice that are written in its own kernel language."""
