"""One module for each kind of proposal. Clean up and Questions both use them."""
