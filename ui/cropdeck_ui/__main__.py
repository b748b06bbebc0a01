"""`python -m cropdeck_ui` is the `cropdeck` command."""

from cropdeck_ui.cli import main

if __name__ == "__main__":
    main()
