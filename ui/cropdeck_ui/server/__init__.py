"""The HTTP side of the app: what the page asks for, and the state behind it."""
