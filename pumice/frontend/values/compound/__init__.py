"""Values that hold several numbers: aggregates, arrays, tiles and iterators."""
