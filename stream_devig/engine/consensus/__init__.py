"""One fit across all bookmakers, without the lines that are wrong."""
