"""Looking after an installation: retention, leftovers, backup, restore and the move to Postgres."""
