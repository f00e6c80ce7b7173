"""Figures. Importing a module here imports Matplotlib."""
