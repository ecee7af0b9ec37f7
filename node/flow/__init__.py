"""The way of an image: receive, dispatch, report, deliver. Each step commits, and then wakes the next."""
