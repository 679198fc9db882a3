"""The values that a kernel holds on the debug device: numbers, vectors, records and arrays."""
