"""Read tables block by block, parse their cells, and say where they are wrong.

files to cells     source -> file_sequence -> parts -> csv_file (dialect, stand_ins, csv_cells) or parquet_file
cells to values    block -> features (feature_cells, tokens, numbers), or expressions.times
problems           report
"""
