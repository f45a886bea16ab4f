"""Model folders: their cards, and the engines that run them."""
