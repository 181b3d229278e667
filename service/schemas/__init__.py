"""The types that the layers exchange, and the wire types that the API and the client share."""
