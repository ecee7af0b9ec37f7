"""Who may use the web side: users, tokens and their roles."""
