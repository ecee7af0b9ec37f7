"""Measures the product beside its peers. Run each from the checkout: `python -m benchmarks.NAME`."""
