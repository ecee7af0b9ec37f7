"""Where analysis runs: processes on this machine or on others, and the tasks that they are given."""
