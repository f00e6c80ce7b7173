"""Figures of designs and studies. Importing a module here imports Matplotlib."""
