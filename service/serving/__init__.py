"""The versions that answer queries: loading, caching and resolving them."""
