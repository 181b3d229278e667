"""The HTTP layer. A handler parses its request, calls a service of Node and builds the response."""
