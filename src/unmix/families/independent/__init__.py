"""Columns that are independent within a component: categories, counts and measurements."""
