"""`mammonode analyze`: the node's analysis and results for files on disk, with no database or socket."""
