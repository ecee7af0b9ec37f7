"""Takes waiting jobs from the table, runs them in workers, and records what became of them."""
