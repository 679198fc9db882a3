"""How a kernel's faults and prints get from the device to the Python thread that is owed them."""
