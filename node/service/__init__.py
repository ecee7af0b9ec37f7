"""Starts, wires and stops the parts of a node, and decides which node leads."""
