"""Passes that decide how work items and their accesses are mapped to threads."""
