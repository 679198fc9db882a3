"""The functions that a kernel can call without source. `library` has the table of them."""
