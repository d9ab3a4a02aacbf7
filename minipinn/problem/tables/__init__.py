"""Numbers that users bring: measurements in data.py, and tabulated functions in table.py.

Both come as columns, from arrays.py or from csv_columns.py, which reads the rows of csv_file.py.
titles.py says what the title of a column means. sources.py remembers which files were read.
"""
