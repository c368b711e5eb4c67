"""What a fleet should do and what it did: the theory, the analysis of logs, and fitting to data."""
