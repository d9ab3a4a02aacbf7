"""Fourier features: the symbol, the sampling of frequencies, the network and its loss."""
