"""Simulated calcifications, their look-alikes and scanners. Everything is drawn on the source's pixel grid."""
