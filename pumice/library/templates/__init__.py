"""The loops over arrays, written in Pumice. Single operations and fused ones both run in them."""
