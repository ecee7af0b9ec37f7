"""The shipped weights, and the loader that checks them."""
