"""A run's report: one HTML file, with no script and nothing to fetch."""

from impact_analysis.report.page import render

__all__ = ["render"]
