"""What a regression decides beside its search: pile-ups, sharing, zeros and single rivals."""
