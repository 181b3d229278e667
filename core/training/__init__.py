"""Training: the update pipeline, the state that it maintains, and the back ends that run SGD."""
