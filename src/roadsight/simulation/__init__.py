"""Roads, cracks and joints with known truth."""
