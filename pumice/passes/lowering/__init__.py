"""Passes that replace operations with simpler ones, on the way to what an emitter can print."""
