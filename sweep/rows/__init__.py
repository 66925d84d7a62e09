"""The result row: its statuses, its columns and their types."""
