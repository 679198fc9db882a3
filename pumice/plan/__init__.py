"""What the compiler hands to the runtime, as plain data: artifacts, formulas and arguments."""
