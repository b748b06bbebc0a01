"""`python app.py` is the `cropdeck` command."""

from cropdeck_ui.cli import main

if __name__ == "__main__":
    main()
