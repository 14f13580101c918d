"""`python -m apnn` is the `apnn` command."""

from apnn.cli import main

if __name__ == "__main__":
    main()
