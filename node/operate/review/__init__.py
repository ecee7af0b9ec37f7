"""What readers make of the marks, and those decisions as labels."""
