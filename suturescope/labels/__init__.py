"""Labels: one small reader for each outside format, and one dataset type behind them."""
