"""How responses arise from runs, and what is believed once some are made."""
