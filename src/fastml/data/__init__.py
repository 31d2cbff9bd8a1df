"""Arrays, frames and formulas as checked blocks of rows, and the sources that supply them."""
