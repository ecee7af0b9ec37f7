"""Where findings lie in the breast, and which marks of a study show one lesion."""
