"""The CPU's driver: streams that are threads, and a pool of workers for each launch's blocks."""
