"""Questions about the past: search, standing, trace, reconciliation and verification."""
