"""Passes that put loops and their guards in the forms that the scheduler works on."""
