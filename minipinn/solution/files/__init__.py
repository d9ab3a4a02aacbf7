"""Results on disk.

storage.py reads and writes the archive, and saving.py says what a Solution puts into it. migrate.py
brings an older file up to date. export.py writes values for other programs, and outputs.py sees
that none of this destroys a user's file.
"""
