"""The service. An image runs through receive, dispatch, analyze, report and deliver."""

VERSION = "0.3.0"
RESEARCH_USE = "For research use only. Not a medical device."
