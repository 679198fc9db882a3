"""Passes that make a kernel faster or smaller, and leave its threads and its work as they are."""
