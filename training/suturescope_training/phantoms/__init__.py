"""Drawn scenes with exact labels. The same seed always gives the same scene."""
