"""Boxes from any table: delimited text, JSON, XML, Parquet, a DataFrame or an array."""
