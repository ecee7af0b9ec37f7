"""Where the files lie: received objects and finished results, each known by a key and a hash."""
