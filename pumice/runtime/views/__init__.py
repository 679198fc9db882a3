"""The views of device memory that arrays are, and copies to and from the host."""
