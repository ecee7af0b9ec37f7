"""The web side, in a process of its own: pages, the JSON API, STOW-RS, health and metrics."""
