"""The first phase of a launch: walks the kernel on samples, and notes its types and constants."""
