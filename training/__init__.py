"""Makes the files of `models` from labelled images."""
