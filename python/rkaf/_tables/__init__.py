"""Long tables, with a row for each key and time. They need pandas and narwhals."""
