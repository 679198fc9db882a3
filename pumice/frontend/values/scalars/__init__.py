"""Single numbers: their type rules, their conversions and their arithmetic."""
