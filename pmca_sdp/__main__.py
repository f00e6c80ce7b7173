"""`python -m pmca_sdp` is the `pmca` command."""

from pmca_sdp.cli.app import main

if __name__ == "__main__":
    main()
