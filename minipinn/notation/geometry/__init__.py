"""Geometry in the text: vectors, curvilinear coordinates and polygons.

Each is rewritten as plain algebra in the coordinates before any solver sees it.
"""
