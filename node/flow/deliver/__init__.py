"""Sends results to each destination until they are taken."""
