"""Teaching a network to find stitches and vessels, and measuring how well it does."""
