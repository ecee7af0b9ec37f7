"""All that outlives a process: the database, its audit chain, and the files."""
