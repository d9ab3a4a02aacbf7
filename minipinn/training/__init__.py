"""`train`: one loop that moves the parameters of a network with an optimiser."""
