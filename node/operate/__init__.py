"""What people do to a node: actions, readers' decisions, re-runs, retention and backup."""
