"""The oracles as users call them: any objective on any set, in the user's units."""
