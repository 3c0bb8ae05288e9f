"""Many short series at once. Whichever a rule of the pipeline may bear on goes through it alone."""
