"""Plain torch modules, with no training logic."""
