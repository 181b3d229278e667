"""The operations on each kind of resource. Coroutines never block; other methods may."""
