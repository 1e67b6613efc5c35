"""The papers' exact recipes. No default path imports them."""
