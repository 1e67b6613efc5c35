"""Where captions and the label memory are kept."""
