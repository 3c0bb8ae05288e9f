"""The kinds of component. All that is particular to one family is in its own package or file."""
