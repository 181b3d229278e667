"""The command handlers. Slow imports are lazy, so that --help does not load them."""
