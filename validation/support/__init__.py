"""What the scripts share: checks, the command line, problems, fitting and drawing."""
