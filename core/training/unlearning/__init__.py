"""Unlearning: removes the influence of withdrawn documents from the weights."""
