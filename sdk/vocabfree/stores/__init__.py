"""Where captions, examples, the label memory and the image index are kept."""
