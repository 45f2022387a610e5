"""Where the release's files come from, and how they are checked and decrypted."""
