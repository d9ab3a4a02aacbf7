"""What `solve`, `eigen` and `train` return. Start at solution.py.

field.py evaluates any formula in the fields, and integration.py integrates one. history.py,
status.py and inferred.py hold the account of the run, and diagnostics.py measures spectral bias.
For pictures, slicing.py cuts a field into arrays, which pictures.py, moving.py and outline.py hand
to plots/. files/ saves and exports.
"""
