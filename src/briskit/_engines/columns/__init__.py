"""Summaries and changes of a table, column by column: what scalers, encoders and imputers are made of."""
