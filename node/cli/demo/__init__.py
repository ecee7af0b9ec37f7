"""The demonstration: a generated study, sent through the node to an embedded PACS."""
