"""The types of a kernel's arguments, where it is compiled with no launch to give them."""
