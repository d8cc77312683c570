"""All that stands in for a card. See README.md."""
