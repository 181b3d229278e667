"""The service: storage, serving, scheduling, the HTTP API, the client and the CLI."""
