"""Numbers that users bring: measurements in data.py, and tabulated functions in table.py.

csv_file.py and grids.py read them from files and arrays. sources.py remembers which were read.
"""
