"""The arguments of a kernel that is compiled with no launch: their types, and their form in C."""
