"""Queries, by table or concern. Each function runs in the transaction of its `connection`."""
