"""From video to masks, and from masks to measures of needle and tissue."""
