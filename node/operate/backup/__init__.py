"""Backup, restore and the move to Postgres."""
