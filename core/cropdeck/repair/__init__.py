"""Proposals to mend tracks, each with a probability. Clean up applies the sure ones, and Questions shows the rest."""
