"""What is known about a kernel's integers: their ranges, and their forms as polynomials."""
