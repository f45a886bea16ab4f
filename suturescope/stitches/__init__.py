"""From a photo to its stitches and vessel."""
