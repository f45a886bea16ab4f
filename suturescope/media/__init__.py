"""Reading photos and video as users save them."""
