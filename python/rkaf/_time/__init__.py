"""The one notion of time, for Series, tables, files and Spark. It needs pandas."""
