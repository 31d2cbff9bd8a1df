"""Arrays and frames as checked blocks of rows, and the sources that supply them."""
