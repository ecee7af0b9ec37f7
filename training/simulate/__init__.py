"""Simulated calcifications, look-alikes and scanners, all drawn on the pixel grid of the source."""
